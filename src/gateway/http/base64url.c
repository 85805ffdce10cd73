/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/http/base64url.h"

#include <string.h>

char *croft_base64url_encode(const void *bytes, gsize size)
{
    char *text = g_base64_encode(bytes, size);

    *strchrnul(text, '=') = '\0';
    return g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
}

void *croft_base64url_decode(const char *text, gsize *size)
{
    g_autofree char *padded = g_strdup_printf("%s%.*s", text, (int)(-strlen(text) % 4), "===");
    gsize length;
    g_autofree guchar *bytes =
        g_base64_decode(g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/'), &length);
    /* GLib's decoder skips what it does not know. */
    g_autofree char *again = croft_base64url_encode(bytes, length);

    if (!g_str_equal(again, text))
        return NULL;
    bytes = g_realloc(bytes, length + 1);
    bytes[length] = '\0';
    if (size != NULL)
        *size = length;
    return g_steal_pointer(&bytes);
}
