/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/range.h"

#include <arpa/inet.h>
#include <glib/gi18n.h>

gsize croft_range_size(const CroftRange *range)
{
    return range->family == AF_INET ? 4 : 16;
}

/* The bits of byte @index that lie within the first @length. */
static guint8 mask_at(guint length, gsize index)
{
    return (guint8)(0xff00 >> CLAMP((int)length - (int)index * 8, 0, 8));
}

static CroftRange shorten(CroftRange range, guint length)
{
    range.length = length;
    for (gsize i = 0; i < sizeof range.bytes; i++)
        range.bytes[i] &= mask_at(length, i);
    return range;
}

CroftRange croft_range_of_address(int family, const void *bytes)
{
    CroftRange range = {family, family == AF_INET ? 32 : 128};

    memcpy(range.bytes, bytes, croft_range_size(&range));
    return range;
}

gboolean croft_range_parse(const char *text, CroftRange *range, GError **error)
{
    g_autofree char *quoted = croft_quote(text);
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    int family = strchr(text, ':') != NULL ? AF_INET6 : AF_INET;
    guint64 length = family == AF_INET ? 32 : 128;
    guint8 bytes[16];

    if (parts[0] == NULL || inet_pton(family, parts[0], bytes) != 1 ||
        (parts[1] != NULL && !g_ascii_string_to_unsigned(parts[1], 10, 0, length, &length, NULL)))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is not an address, or a range such as 192.0.2.0/24"), quoted);

    CroftRange address = croft_range_of_address(family, bytes);
    *range = shorten(address, length);
    if (memcmp(range->bytes, address.bytes, sizeof address.bytes) == 0)
        return TRUE;

    g_autofree char *whole = croft_range_format(range);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is not the start of its range: write %s, or %s for the one address"),
                      quoted, whole, parts[0]);
}

char *croft_range_format(const CroftRange *range)
{
    char text[INET6_ADDRSTRLEN] = "";

    inet_ntop(range->family, range->bytes, text, sizeof text);
    if (range->length == croft_range_size(range) * 8)
        return g_strdup(text);
    return g_strdup_printf("%s/%u", text, range->length);
}

CroftRange croft_range_at(const CroftRange *range, guint32 offset)
{
    CroftRange address = croft_range_of_address(range->family, range->bytes);

    for (gsize i = croft_range_size(range); offset != 0; offset >>= 8)
        address.bytes[--i] |= offset & 0xff;
    return address;
}

CroftRange croft_range_last(const CroftRange *range)
{
    CroftRange address = croft_range_at(range, 0);

    for (gsize i = 0; i < croft_range_size(range); i++)
        address.bytes[i] |= (guint8)~mask_at(range->length, i);
    return address;
}

gboolean croft_range_contains(const CroftRange *outer, const CroftRange *inner)
{
    CroftRange start = shorten(*inner, outer->length);

    return outer->length <= inner->length && croft_range_equal(outer, &start);
}

guint croft_range_hash(gconstpointer range)
{
    const guint8 *bytes = range;
    guint hash = 0;

    for (gsize i = 0; i < sizeof(CroftRange); i++)
        hash = hash * 257 + bytes[i];
    return hash;
}

gboolean croft_range_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(CroftRange)) == 0;
}
