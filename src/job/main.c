/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-job: does one task on a disk or an archive that cannot be trusted, and ends. */
#include <glib/gi18n.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "job/tasks/tasks.h"

static gboolean merge(CroftJob *job, GError **error)
{
    g_autoptr(CroftChain) chain = croft_job_chain(job, error);
    CroftOutput output = croft_job_output(job, "merged", 0);

    return chain != NULL && croft_chain_merge(chain, &output, error);
}

static const struct {
    const char *name;
    gboolean (*run)(CroftJob *job, GError **error);
} tasks[] = {
    {"export", croft_job_export},
    {"import", croft_job_import},
    {"import-image", croft_job_import_image},
    {"kernel", croft_job_make_kernel_disk},
    {"merge", merge},
    {"read", croft_job_read_disk},
};

static gboolean run(CroftJob *job, GError **error)
{
    const char *task = "";
    gint64 version = 0;

    g_variant_lookup(job->request, "task", "&s", &task);
    g_variant_lookup(job->request, "version", "x", &version);
    for (gsize i = 0; version == CROFT_JOB_VERSION && i < G_N_ELEMENTS(tasks); i++) {
        if (g_str_equal(tasks[i].name, task))
            return tasks[i].run(job, error);
    }
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("croft-job is of another version: restart croft-snapshotd.service"));
}

static gboolean caller_has_gone(CroftJob *job, int timeout_ms)
{
    struct pollfd caller = {job->socket, POLLRDHUP};

    while (poll(&caller, 1, timeout_ms) < 0)
        continue;
    return (caller.revents & POLLRDHUP) != 0;
}

/* If croft-snapshotd dies, what the job is making is of no use. */
static gpointer end_with_caller(gpointer data)
{
    CroftJob *job = data;

    if (caller_has_gone(job, -1) && !g_atomic_int_get(&job->answered))
        _exit(EXIT_SUCCESS);
    return NULL;
}

int main(int argc, char **argv)
{
    static CroftJob job = {.socket = STDIN_FILENO};
    g_autoptr(GError) error = NULL;

    setlocale(LC_ALL, "");
    /* libarchive takes names to be in the locale's encoding. */
    setlocale(LC_CTYPE, "C.UTF-8");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);
    signal(SIGPIPE, SIG_IGN);

    job.fds = g_unix_fd_list_new();
    job.request = croft_message_receive(job.socket, job.fds, NULL);
    if (job.request == NULL && caller_has_gone(&job, 0))
        return EXIT_SUCCESS;
    if (job.request == NULL) {
        croft_print_cause(LOG_ERR, _("No request came: only croft-snapshotd uses this program\n"));
        return EXIT_FAILURE;
    }
    g_variant_dict_init(&job.result, NULL);
    g_thread_unref(g_thread_new("caller", end_with_caller, &job));
    croft_job_answer(&job, run(&job, &error) ? NULL : error);
    return EXIT_SUCCESS;
}
