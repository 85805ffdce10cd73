/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/attach.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <unistd.h>

#include "client/local.h"
#include "client/session.h"
#include "client/sse.h"

#define RETRY_DELAY_MIN (250 * G_TIME_SPAN_MILLISECOND)
#define RETRY_DELAY_MAX (2 * G_TIME_SPAN_SECOND)
#define OUTAGE_MAX (10 * G_TIME_SPAN_MINUTE)

typedef struct {
    const char *sandbox, *pid;
    CroftAttachFunc function;
    gpointer data;
    char *offset;        /* of the next byte, or NULL */
    char *started_at;    /* NULL until the command has been found */
    gint64 connected_at; /* when the stream was last open */
    GVariant *result;
} Follower;

static gboolean on_event(const char *event, GVariant *data, gpointer user_data, GError **error)
{
    Follower *follower = user_data;
    const char *text = "";
    gint64 offset;
    gsize size;

    if (g_str_equal(event, "exit")) {
        follower->result = g_variant_ref(data);
        return FALSE;
    }
    g_variant_lookup(data, "data", "&s", &text);

    g_autofree guchar *bytes = g_base64_decode(text, &size);
    if (g_variant_lookup(data, "offset", "x", &offset)) {
        g_free(follower->offset);
        follower->offset = g_strdup_printf("%" G_GUINT64_FORMAT, (guint64)offset + size);
    }
    if (follower->function(g_str_equal(event, "stderr"), bytes, size, follower->data))
        return TRUE;
    if (errno != EPIPE)
        return croft_fail_errno(error, _("Cannot write the command's output"));
    follower->result = croft_session_result_of_signal(SIGPIPE);
    return FALSE;
}

/* After a boot or a rollback, the process id may be another command's. */
static gboolean find_command(Follower *follower, GError **error)
{
    g_autofree char *rest = g_strconcat("processes/", follower->pid, NULL);
    CroftTarget target = {"GET", "sandboxes", follower->sandbox, rest,
                          .timeout_seconds =
                              follower->started_at != NULL ? CROFT_SSE_TIMEOUT_SECONDS : 0};
    g_autoptr(GVariant) status = croft_http_call(&target, NULL, error);
    const char *started_at = "";

    if (status == NULL)
        return FALSE;
    g_variant_lookup(status, "startedAt", "&s", &started_at);
    if (follower->started_at == NULL)
        follower->started_at = g_strdup(started_at);
    return g_str_equal(follower->started_at, started_at) ||
           croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("The command is gone: the sandbox was rebooted or rolled back"));
}

static gboolean read_output(Follower *follower, GError **error)
{
    g_autofree char *rest = g_strdup_printf("processes/%s/output", follower->pid);
    g_autoptr(GString) query = g_string_new("encoding=base64");

    croft_query_add(query, "offset", follower->offset);

    g_autoptr(CroftHttp) http =
        croft_http_open(&(CroftTarget){"GET", "sandboxes", follower->sandbox, rest, query,
                                       CROFT_SSE_TIMEOUT_SECONDS},
                        error);
    if (http == NULL)
        return FALSE;

    gboolean ended = croft_sse_read(http, on_event, follower, error);
    follower->connected_at = g_get_monotonic_time();
    return ended;
}

/* The host resumes a sandbox that it stopped for its own restart. */
static gboolean will_run_again(const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) sandbox = croft_http_call(
        &(CroftTarget){"GET", "sandboxes", name, .timeout_seconds = CROFT_SSE_TIMEOUT_SECONDS},
        NULL, &error);
    const char *state = "", *reason = "";

    if (sandbox == NULL)
        return croft_http_error_is_transient(error);
    g_variant_lookup(sandbox, "state", "&s", &state);
    g_variant_lookup(sandbox, "reason", "&s", &reason);
    return g_str_equal(reason, "host") || g_str_equal(state, "starting") ||
           g_str_equal(state, "running");
}

static gboolean is_worth_retrying(const Follower *follower, const GError *cause)
{
    if (follower->connected_at == 0 || g_get_monotonic_time() - follower->connected_at > OUTAGE_MAX)
        return FALSE;
    return croft_http_error_is_transient(cause) ||
           (g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_WRONG_STATE) &&
            will_run_again(follower->sandbox));
}

GVariant *croft_attach_follow(const char *sandbox, const char *pid, const char *offset,
                              CroftAttachFunc function, gpointer data, GError **error)
{
    Follower follower = {sandbox, pid, function, data, g_strdup(offset)};

    for (;;) {
        g_autoptr(GError) cause = NULL;

        if (find_command(&follower, &cause) && read_output(&follower, &cause))
            break;
        if (!is_worth_retrying(&follower, cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            break;
        }

        GTimeSpan outage = g_get_monotonic_time() - follower.connected_at;
        g_usleep(CLAMP(outage, RETRY_DELAY_MIN, RETRY_DELAY_MAX));
    }
    g_free(follower.offset);
    g_free(follower.started_at);
    return follower.result;
}

static gboolean copy(gboolean is_stderr, const void *bytes, gsize size, gpointer capture)
{
    if (capture == NULL)
        return croft_local_write_all(is_stderr ? STDERR_FILENO : STDOUT_FILENO, bytes, size);
    croft_capture_add(capture, is_stderr, bytes, size);
    return TRUE;
}

GVariant *croft_attach_copy(const char *sandbox, const char *pid, const char *offset,
                            CroftCapture *capture, GError **error)
{
    return croft_attach_follow(sandbox, pid, offset, copy, capture, error);
}
