/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/http/assets.h"

/* A NUL follows the bytes. */
static GBytes *load(const char *name)
{
    g_autofree char *path = g_strconcat("/org/croft/", name, NULL);

    return g_resources_lookup_data(path, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);
}

void croft_assets_reply(CroftHttpRequest *request, const char *name, const char *content_type)
{
    g_autoptr(GBytes) file = load(name);

    croft_http_request_reply_bytes(request, SOUP_STATUS_OK, content_type,
                                   g_bytes_get_data(file, NULL), g_bytes_get_size(file));
}

GString *croft_assets_fill(const char *name, CroftFillFunc fill, gconstpointer data)
{
    g_autoptr(GBytes) file = load(name);
    const char *rest = g_bytes_get_data(file, NULL);
    GString *text = g_string_new(NULL);

    for (const char *open, *close;
         (open = strstr(rest, "{{")) != NULL && (close = strstr(open, "}}")) != NULL;
         rest = close + 2) {
        g_autofree char *slot = g_strndup(open + 2, close - open - 2);

        g_string_append_len(text, rest, open - rest);
        fill(text, slot, data);
    }
    return g_string_append(text, rest);
}
