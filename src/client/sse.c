/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/sse.h"

#include <glib/gi18n.h>

#include "common/json.h"

#define LINE_BYTES_MAX CROFT_JSON_BYTES_MAX

typedef struct {
    CroftSseFunc function;
    gpointer user_data;
    GString *event;
} Reader;

/* Returns whether to go on. */
static gboolean take_line(Reader *reader, const char *line, GError **error)
{
    if (*line == '\0')
        g_string_truncate(reader->event, 0);
    if (g_str_has_prefix(line, "event: "))
        g_string_assign(reader->event, line + strlen("event: "));
    if (!g_str_has_prefix(line, "data: "))
        return TRUE;

    const char *json = line + strlen("data: ");
    g_autoptr(GVariant) data = croft_http_parse_object(json, strlen(json), error);
    if (data == NULL)
        return FALSE;
    if (g_str_equal(reader->event->str, "error"))
        return croft_http_fail_from_json(data, error);
    return reader->function(reader->event->str, data, reader->user_data, error);
}

gboolean croft_sse_read(CroftHttp *http, CroftSseFunc function, gpointer user_data, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) event = g_string_new(NULL);
    Reader reader = {function, user_data, event};
    const guint8 *bytes;
    gssize size;

    while ((size = croft_http_read(http, &bytes, error)) > 0 && line->len < LINE_BYTES_MAX) {
        for (const guint8 *end; (end = memchr(bytes, '\n', size)) != NULL; bytes = end + 1) {
            GError *cause = NULL;

            g_string_append_len(line, (const char *)bytes, end - bytes);
            if (!take_line(&reader, line->str, &cause)) {
                if (cause != NULL)
                    g_propagate_error(error, cause);
                return cause == NULL;
            }
            g_string_truncate(line, 0);
            size -= end + 1 - bytes;
        }
        g_string_append_len(line, (const char *)bytes, size);
    }
    return size >= 0 &&
           croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The stream ended early: try again"));
}
