/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/image-layers.h"

#include <glib/gi18n.h>

#include "common/quantity.h"
#include "job/message.h"
#include "snapshot/item.h"

/* To be raised when the same layers would give other files, so that old disks are not found. */
#define KEY_VERSION "layers-1"
/* A last layer this large, as it is in the archive, is likely to be some other image's base. */
#define BASE_LAYER_BYTES (2 * CROFT_MIB)

char *croft_layer_key_next(const char *key, const char *step)
{
    g_autofree char *both = g_strconcat(key, "\n", step, NULL);

    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
}

GStrv croft_layer_keys(const char *scope, const CroftItem *kernel, const char *const *diff_ids,
                       GError **error)
{
    guint count = g_strv_length((GStrv)diff_ids);
    g_autofree char *start = g_strjoin(" ", KEY_VERSION, kernel->id, scope, NULL);
    g_auto(GStrv) keys = g_new0(char *, count + 2);

    keys[0] = croft_layer_key_next(start, "");
    for (guint i = 0; i < count; i++) {
        if (count > CROFT_LAYERS_MAX || !croft_digest_is_valid(diff_ids[i])) {
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                       _("An image has up to %d layers, and a diff id is sha256: and 64 "
                         "hexadecimal digits"),
                       CROFT_LAYERS_MAX);
            return NULL;
        }
        keys[i + 1] = croft_layer_key_next(keys[i], diff_ids[i]);
    }
    return g_steal_pointer(&keys);
}

CroftItem *croft_layers_find(const CroftItem *kernel, GStrv keys, guint *count, GError **error)
{
    for (*count = g_strv_length(keys) - 1; *count > 0; --*count) {
        CroftItem *found = NULL;

        if (!croft_item_find(kernel->store, keys[*count], &found, error) || found != NULL)
            return found;
    }
    return croft_item_open(kernel->store, kernel->id, CROFT_KIND_IMAGE, error);
}

/* An image takes at most half of the disks that are left, since others may be built on it. */
GArray *croft_layers_choose_cuts(const CroftItem *parent, const gint64 *sizes, guint applied,
                                 guint count)
{
    GArray *cuts = g_array_new(FALSE, FALSE, sizeof(guint32));
    guint used = croft_item_count_image_files(parent) - 1;
    guint allowed = (CROFT_LAYER_DISKS_MAX - MIN(used, CROFT_LAYER_DISKS_MAX) + 1) / 2;

    for (guint32 end = applied + 1; end <= count; end++) {
        if (end < count || sizes[end - 1] >= BASE_LAYER_BYTES)
            g_array_append_val(cuts, end);
    }
    /* A layer with no cut after it may be stored again, so the smallest lose theirs. */
    while (cuts->len > allowed) {
        const guint32 *ends = &g_array_index(cuts, guint32, 0);
        guint smallest = 0;

        for (guint i = 1; i < cuts->len; i++) {
            if (sizes[ends[i] - 1] < sizes[ends[smallest] - 1])
                smallest = i;
        }
        g_array_remove_index(cuts, smallest);
    }
    return cuts;
}
