/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/digest.h"

#include "common/json.h"

static void add(GChecksum *sum, char kind, gconstpointer bytes, gsize length)
{
    g_autofree char *head = g_strdup_printf("%c%" G_GSIZE_FORMAT ":", kind, length);

    g_checksum_update(sum, (const guchar *)head, -1);
    if (length > 0)
        g_checksum_update(sum, bytes, (gssize)length);
}

static int compare(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* D-Bus bounds the depth. */
static void add_children(GChecksum *sum, GVariant *value) // NOLINT(misc-no-recursion)
{
    g_autoptr(GPtrArray) digests = g_ptr_array_new_with_free_func(g_free);

    for (gsize i = 0; i < g_variant_n_children(value); i++) {
        g_autoptr(GVariant) child = g_variant_get_child_value(value, i);

        g_ptr_array_add(digests, croft_digest(child));
    }
    if (g_variant_is_of_type(value, G_VARIANT_TYPE_DICTIONARY))
        g_ptr_array_sort(digests, compare);
    for (guint i = 0; i < digests->len; i++)
        add(sum, 'c', digests->pdata[i], strlen(digests->pdata[i]));
}

char *croft_digest(GVariant *value) // NOLINT(misc-no-recursion)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(value);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

    if (g_variant_is_of_type(held, G_VARIANT_TYPE_VARIANT)) {
        g_autoptr(GVariant) inner = g_variant_get_variant(held);

        return croft_digest(inner);
    }
    if (g_variant_is_of_type(held, G_VARIANT_TYPE_STRING) ||
        g_variant_is_of_type(held, G_VARIANT_TYPE_BYTESTRING)) {
        add(sum, g_variant_get_type_string(held)[0], g_variant_get_data(held),
            g_variant_get_size(held));
    } else if (g_variant_is_container(held)) {
        add_children(sum, held);
    } else {
        g_autofree char *text = croft_json_format(held);

        add(sum, 'n', text, strlen(text));
    }
    return g_strdup(g_checksum_get_string(sum));
}
