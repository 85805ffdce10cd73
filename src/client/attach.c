/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A detached command's output, which comes as Server-Sent Events. */
#include <errno.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <unistd.h>

#include "client/local.h"
#include "client/session.h"
#include "client/sse.h"

static gboolean on_event(const char *event, GVariant *data, gpointer user_data, GError **error)
{
    int fd = g_str_equal(event, "stderr") ? STDERR_FILENO : STDOUT_FILENO;
    GVariant **result = user_data;
    const char *text = "";
    gsize size;

    if (g_str_equal(event, "exit")) {
        *result = g_variant_ref(data);
        return FALSE;
    }
    g_variant_lookup(data, "data", "&s", &text);

    g_autofree guchar *bytes = g_base64_decode(text, &size);
    if (croft_local_write_all(fd, bytes, size))
        return TRUE;
    if (errno != EPIPE)
        return croft_fail_errno(error, _("Cannot write the command's output"));
    *result = croft_session_result_of_signal(SIGPIPE);
    return FALSE;
}

GVariant *croft_session_attach(const char *sandbox, const char *pid, const char *offset,
                               GError **error)
{
    g_autofree char *rest = g_strdup_printf("processes/%s/output", pid);
    g_autoptr(GString) query = g_string_new("encoding=base64");
    GVariant *result = NULL;

    croft_query_add(query, "offset", offset);

    g_autoptr(CroftHttp) http =
        croft_http_open(&(CroftTarget){"GET", "sandboxes", sandbox, rest, query}, error);
    return http != NULL && croft_sse_read(http, on_event, &result, error) ? result : NULL;
}
