/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A detached command's output, which comes as Server-Sent Events. */
#include <errno.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <unistd.h>

#include "client/local.h"
#include "client/session.h"

typedef struct {
    char *event;
    GVariant *result;
} Listener;

static gboolean write_output(Listener *listener, GVariant *data, GError **error)
{
    int fd = g_str_equal(listener->event, "stderr") ? STDERR_FILENO : STDOUT_FILENO;
    const char *text = "";
    gsize size;

    g_variant_lookup(data, "data", "&s", &text);

    g_autofree guchar *bytes = g_base64_decode(text, &size);
    if (croft_local_write_all(fd, bytes, size))
        return TRUE;
    if (errno != EPIPE)
        return croft_fail_errno(error, _("Cannot write the command's output"));
    listener->result = croft_session_result_of_signal(SIGPIPE);
    return TRUE;
}

/* The gateway names each event first, and keeps its data on one line. */
static gboolean take_line(Listener *listener, const char *line, GError **error)
{
    if (g_str_has_prefix(line, "event: ")) {
        g_free(listener->event);
        listener->event = g_strdup(line + strlen("event: "));
    }
    if (listener->event == NULL || !g_str_has_prefix(line, "data: "))
        return TRUE;

    const char *json = line + strlen("data: ");
    g_autoptr(GVariant) data = croft_http_parse_object(json, strlen(json), error);
    if (data == NULL)
        return FALSE;
    if (g_str_equal(listener->event, "error"))
        return croft_http_fail_as_told(data, error);
    if (!g_str_equal(listener->event, "exit"))
        return write_output(listener, data, error);
    listener->result = g_steal_pointer(&data);
    return TRUE;
}

static gboolean listen_to(CroftHttp *http, Listener *listener, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const guint8 *bytes;
    gssize size;

    while ((size = croft_http_read(http, &bytes, error)) > 0) {
        for (const guint8 *end; (end = memchr(bytes, '\n', size)) != NULL; bytes = end + 1) {
            g_string_append_len(line, (const char *)bytes, end - bytes);
            if (!take_line(listener, line->str, error) || listener->result != NULL)
                return listener->result != NULL;
            g_string_truncate(line, 0);
            size -= end + 1 - bytes;
        }
        g_string_append_len(line, (const char *)bytes, size);
    }
    return size == 0 &&
           croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The output ended before the command"));
}

GVariant *croft_session_attach(const char *sandbox, const char *pid, const char *offset,
                               GError **error)
{
    g_autofree char *rest = g_strdup_printf("processes/%s/output", pid);
    g_autoptr(GString) query = g_string_new("encoding=base64");
    Listener listener = {NULL};

    croft_query_add(query, "offset", offset);

    g_autoptr(CroftHttp) http =
        croft_http_open(&(CroftTarget){"GET", "sandboxes", sandbox, rest, query}, error);
    if (http != NULL)
        listen_to(http, &listener, error);
    g_free(listener.event);
    return listener.result;
}
