/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/snapshot-transfer.h"

#include <glib/gi18n.h>

#include "common/image-name.h"
#include "common/names.h"
#include "machine/account/snapshot-admission.h"
#include "machine/base/egress.h"
#include "machine/node/capacity.h"
#include "machine/records/pairs.h"
#include "machine/sandbox/snapshot.h"

#define CODE_DIGITS 32
#define LABEL_PREFIX "label:"
#define VARIABLE_PREFIX "variable:"

static gboolean add_pairs(GVariantBuilder *notes, const CroftSnapshot *snapshot, const char *kind,
                          const char *prefix, GError **error)
{
    g_autoptr(GVariant) pairs = croft_pairs_get(snapshot->host, snapshot->id, kind, error);

    for (gsize i = 0; pairs != NULL && i < g_variant_n_children(pairs); i++) {
        const char *name, *value;

        g_variant_get_child(pairs, i, "{&s&s}", &name, &value);
        g_autofree char *key = g_strconcat(prefix, name, NULL);
        g_variant_builder_add(notes, "{ss}", key, value);
    }
    return pairs != NULL;
}

static void add_number(GVariantBuilder *notes, const char *key, gint64 number)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);

    g_variant_builder_add(notes, "{ss}", key, text);
}

static GVariant *write_notes(const CroftSnapshot *snapshot, GError **error)
{
    g_auto(GVariantBuilder) notes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    g_variant_builder_add(&notes, "{ss}", "name", snapshot->name);
    g_variant_builder_add(&notes, "{ss}", "image", snapshot->image);
    g_variant_builder_add(&notes, "{ss}", "egress", snapshot->egress);
    add_number(&notes, "cpus", snapshot->size.cpus);
    add_number(&notes, "memory", snapshot->size.memory);
    add_number(&notes, "isolated", snapshot->isolated);
    add_number(&notes, "noEnv", snapshot->no_env);
    /* An import makes them the owner's labels. */
    if ((croft_snapshot_is_owners(snapshot) &&
         !add_pairs(&notes, snapshot, CROFT_LABELS, LABEL_PREFIX, error)) ||
        !add_pairs(&notes, snapshot, CROFT_VARIABLES, VARIABLE_PREFIX, error))
        return NULL;
    return g_variant_ref_sink(g_variant_builder_end(&notes));
}

gboolean croft_snapshot_export(const CroftSnapshot *snapshot, int archive, GError **error)
{
    g_autoptr(GVariant) notes = write_notes(snapshot, error);
    g_autoptr(CroftStoreItem) disk = NULL, memory = NULL;

    return notes != NULL && croft_snapshot_get_items(snapshot, &disk, &memory, error) &&
           croft_store_export(disk, memory, notes, archive, error);
}

static GVariant *read_pairs(GVariant *notes, const char *prefix)
{
    GVariantBuilder pairs = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    const char *key, *value;
    GVariantIter iter;

    for (g_variant_iter_init(&iter, notes); g_variant_iter_next(&iter, "{&s&s}", &key, &value);) {
        if (g_str_has_prefix(key, prefix))
            g_variant_builder_add(&pairs, "{ss}", key + strlen(prefix), value);
    }
    return g_variant_ref_sink(g_variant_builder_end(&pairs));
}

static const char *read_text(GVariant *notes, const char *key)
{
    const char *text = "";

    g_variant_lookup(notes, key, "&s", &text);
    return text;
}

static gboolean read_number(GVariant *notes, const char *key, gint64 min, gint64 max,
                            gint64 *number, GError **error)
{
    return g_ascii_string_to_signed(read_text(notes, key), 10, min, max, number, NULL) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("its \"%s\" is missing or out of range"), key);
}

/* Anyone can write an archive, so its notes are checked like a request. */
static gboolean read_notes(GVariant *notes, GVariant *labels, GVariant *variables,
                           CroftSnapshot *spec, char **egress, GError **error)
{
    gint64 isolated = 0, no_env = 0;

    const char *given_egress = CROFT_EGRESS_OPEN;

    g_variant_lookup(notes, "egress", "&s", &given_egress);
    spec->image = read_text(notes, "image");
    if (!croft_image_name_check(spec->image, error) ||
        (spec->egress = *egress = croft_egress_parse(given_egress, error)) == NULL ||
        !read_number(notes, "cpus", 1, CROFT_CPUS_MAX, &spec->size.cpus, error) ||
        !read_number(notes, "memory", CROFT_MEMORY_MIN, CROFT_MEMORY_MAX, &spec->size.memory,
                     error) ||
        !read_number(notes, "isolated", FALSE, TRUE, &isolated, error) ||
        !read_number(notes, "noEnv", FALSE, TRUE, &no_env, error) ||
        !croft_labels_check(labels, error) || !croft_variables_check(variables, error)) {
        g_prefix_error(error, _("The archive cannot be used: "));
        return FALSE;
    }
    spec->size.memory -= spec->size.memory % CROFT_MIB;
    spec->isolated = isolated != 0;
    spec->no_env = no_env != 0;
    return TRUE;
}

CroftSnapshot *croft_snapshot_import(CroftHost *host, const CroftOwner *owner, int archive,
                                     const char *name, gboolean *memory_dropped, GError **error)
{
    g_autoptr(CroftStoreItem) disk = NULL, memory = NULL;
    g_autoptr(GVariant) result = NULL;
    CroftSnapshot wanted = {host, .owner = owner->id, .name = name, .made_by = CROFT_MADE_BY_OWNER};

    if ((name != NULL && !croft_snapshot_check(&wanted, error)) ||
        !croft_capacity_check_disk(host, error) ||
        (result = croft_store_import(host->store, archive, owner->is_root, &disk, &memory,
                                     error)) == NULL)
        return NULL;
    g_variant_lookup(result, "memoryDropped", "b", memory_dropped);

    g_autoptr(GVariant) notes = g_variant_lookup_value(result, "notes", G_VARIANT_TYPE("a{ss}"));
    g_autoptr(GVariant) labels = read_pairs(notes, LABEL_PREFIX);
    g_autoptr(GVariant) variables = read_pairs(notes, VARIABLE_PREFIX);
    CroftSnapshot spec = {
        .host = host,
        .owner = owner->id,
        .name = name != NULL ? name : read_text(notes, "name"),
        .made_by = CROFT_MADE_BY_OWNER,
        .size.disk = disk->size,
        .disk_item = disk->id,
        .memory_item = memory != NULL ? memory->id : NULL,
        .disk_used = disk->disk_used + (memory != NULL ? memory->disk_used : 0),
    };
    g_autofree char *egress = NULL;

    if (!read_notes(notes, labels, variables, &spec, &egress, error))
        return NULL;
    return croft_snapshot_add(&spec, labels, variables, NULL, NULL, error);
}

char *croft_share_code_hash(const char *code)
{
    g_autofree char *clean = g_strstrip(g_ascii_strdown(code, -1));

    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, clean, -1);
}

char *croft_snapshot_share(const CroftSnapshot *snapshot, GError **error)
{
    g_autofree char *code = croft_random_hex(CODE_DIGITS);
    g_autofree char *hash = croft_share_code_hash(code);

    if (snapshot->memory_item != NULL) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("Snapshot \"%s\" has memory, which holds your variables: save one without "
                     "memory, and share that"),
                   snapshot->name);
        return NULL;
    }
    return croft_snapshot_set_share_hash(snapshot, hash, error) ? g_steal_pointer(&code) : NULL;
}

gboolean croft_snapshot_unshare(const CroftSnapshot *snapshot, GError **error)
{
    return croft_snapshot_set_share_hash(snapshot, NULL, error);
}

CroftSnapshot *croft_snapshot_accept(CroftHost *host, const CroftOwner *owner, const char *code,
                                     const char *name, GError **error)
{
    g_autofree char *hash = croft_share_code_hash(code);
    g_autoptr(CroftSnapshot) shared = croft_snapshot_find_shared(host, hash);

    if (shared == NULL) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("No snapshot is shared under that code: it may have been revoked"));
        return NULL;
    }

    CROFT_HOLD_LOCK(host->queues, shared->id);
    CroftSnapshot spec = *shared;
    spec.owner = owner->id;
    spec.name = name != NULL ? name : shared->name;
    spec.sandbox = NULL;
    spec.made_by = CROFT_MADE_BY_OWNER;
    if (!croft_snapshot_check_exists(shared, error))
        return NULL;
    return croft_snapshot_add(&spec, NULL, NULL, NULL, NULL, error);
}
