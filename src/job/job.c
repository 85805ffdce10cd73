/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/job.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <unistd.h>

int croft_job_fd(CroftJob *job, const char *name, gsize index)
{
    g_autoptr(GVariant) handles = g_variant_lookup_value(job->request, name, G_VARIANT_TYPE("ah"));
    int count, handle;
    const int *fds = g_unix_fd_list_peek_fds(job->fds, &count);

    if (handles == NULL || index >= g_variant_n_children(handles))
        return -1;
    g_variant_get_child(handles, index, "h", &handle);
    return handle >= 0 && handle < count ? fds[handle] : -1;
}

CroftOutput croft_job_output(CroftJob *job, const char *name, gsize index)
{
    CroftOutput output = {.fd = croft_job_fd(job, name, index)};

    g_variant_lookup(job->request, "reserve", "x", &output.reserve);
    return output;
}

CroftChain *croft_job_chain(CroftJob *job, GError **error)
{
    int layers[CROFT_MESSAGE_FDS_MAX];
    gsize count = 0;
    gint64 size = 0;

    while (count < G_N_ELEMENTS(layers) &&
           (layers[count] = croft_job_fd(job, "layers", count)) >= 0)
        count++;
    g_variant_lookup(job->request, "size", "x", &size);
    return croft_chain_new(layers, count, croft_job_fd(job, "base", 0), size, error);
}

gboolean croft_job_ask(CroftJob *job, GError **error)
{
    g_variant_dict_insert(&job->result, "asks", "b", TRUE);
    g_clear_pointer(&job->request, g_variant_unref);
    g_object_unref(job->fds);
    job->fds = g_unix_fd_list_new();
    if (croft_message_send(job->socket, g_variant_dict_end(&job->result), NULL, error))
        job->request = croft_message_receive(job->socket, job->fds, error);
    g_variant_dict_init(&job->result, NULL);
    /* croft-snapshotd hangs up if it has what it wanted. */
    if (job->request == NULL)
        g_atomic_int_set(&job->answered, TRUE);
    return job->request != NULL;
}

void croft_job_answer(CroftJob *job, GError *error)
{
    if (!g_atomic_int_compare_and_exchange(&job->answered, FALSE, TRUE))
        return;
    if (error != NULL) {
        croft_error_normalize(error);
        g_variant_dict_insert(&job->result, "error", "s", croft_error_info(error)->code);
        g_variant_dict_insert(&job->result, "message", "s", error->message);
    }
    if (!croft_message_send(job->socket, g_variant_dict_end(&job->result), NULL, NULL))
        g_message("The answer did not reach croft-snapshotd");
}

static gboolean wait_for(int fd, short event, GError **error)
{
    struct pollfd watched = {fd, event};

    if (poll(&watched, 1, CROFT_JOB_STALL_SECONDS * 1000) != 0)
        return TRUE;
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The transfer stood still for %d seconds"),
                      CROFT_JOB_STALL_SECONDS);
}

static gboolean fail_transfer(GError **error)
{
    return croft_fail(error,
                      errno == ENOSPC ? CROFT_ERROR_CAPACITY_EXCEEDED : CROFT_ERROR_INTERRUPTED,
                      _("The transfer broke off: %s"), g_strerror(errno));
}

gssize croft_job_read(int fd, void *bytes, gsize length, GError **error)
{
    while (wait_for(fd, POLLIN, error)) {
        gssize got = read(fd, bytes, length);

        if (got >= 0)
            return got;
        if (errno != EINTR && errno != EAGAIN) {
            fail_transfer(error);
            break;
        }
    }
    return -1;
}

gboolean croft_job_write(int fd, const void *bytes, gsize length, GError **error)
{
    for (gsize done = 0; done < length;) {
        if (!wait_for(fd, POLLOUT, error))
            return FALSE;

        /* The descriptor's mode is shared with its sender, so it may block. The alarm ends us. */
        alarm(CROFT_JOB_STALL_SECONDS);
        gssize written = write(fd, (const char *)bytes + done, length - done);
        alarm(0);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return fail_transfer(error);
        done += MAX(written, 0);
    }
    return TRUE;
}
