/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mcp/image.h"

static gboolean has_at(const char *bytes, gsize size, gsize at, const char *mark)
{
    return size >= at + strlen(mark) && memcmp(bytes + at, mark, strlen(mark)) == 0;
}

const char *croft_mcp_image_type(const void *bytes, gsize size)
{
    if (has_at(bytes, size, 0, "\x89PNG\r\n"))
        return "image/png";
    if (has_at(bytes, size, 0, "\xff\xd8\xff"))
        return "image/jpeg";
    if (has_at(bytes, size, 0, "GIF87a") || has_at(bytes, size, 0, "GIF89a"))
        return "image/gif";
    if (has_at(bytes, size, 0, "RIFF") && has_at(bytes, size, 8, "WEBP"))
        return "image/webp";
    return NULL;
}

GVariant *croft_mcp_image_new(const char *type, const void *bytes, gsize size)
{
    return g_variant_new_parsed("{'type': 'image', 'mimeType': %s, 'data': %@s}", type,
                                g_variant_new_take_string(g_base64_encode(bytes, size)));
}
