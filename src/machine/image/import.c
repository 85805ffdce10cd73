/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/import.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/members.h"
#include "machine/account/quota.h"
#include "machine/image/script.h"
#include "machine/node/capacity.h"
#include "machine/sandbox/image-copies.h"

/* Whoever could claim another's layer by its hash could read it, so owners share none. */
static char *scope_of(const CroftOwner *owner)
{
    return g_strdup_printf("owner-%" G_GINT64_FORMAT, owner->id);
}

/* The exact sum is known only afterwards, so this bounds the work by the whole limit. */
static CroftStoreItem *add(CroftHost *host, const CroftOwner *owner, int archive, GError **error)
{
    g_autofree char *scope = scope_of(owner);
    gint64 limit = croft_quota_get_storage_limit(host, owner->id, error);

    return limit >= 0 && croft_capacity_check_disk(host, error) &&
                   croft_image_fetch_default(host, error)
               ? croft_store_add_image(host->store, scope, archive, MIN(limit, CROFT_DISK_MAX),
                                       error)
               : NULL;
}

CroftImage *croft_image_import_own(CroftHost *host, const CroftOwner *owner, const char *name,
                                   int archive, GError **error)
{
    g_autoptr(CroftStoreItem) item =
        croft_image_check_name(host, owner, name, error) ? add(host, owner, archive, error) : NULL;
    CroftImage image = {.name = name, .kind = CROFT_IMAGE_IMPORT};

    if (item == NULL)
        return NULL;
    croft_image_set_item(&image, item);
    return croft_image_put(host, owner, &image, error);
}

void croft_fetched_clear(CroftFetched *fetched)
{
    g_clear_pointer(&fetched->known, croft_item_unref);
    g_clear_pointer(&fetched->archive, croft_spool_file_free);
    g_clear_pointer(&fetched->digest, g_free);
}

static gboolean is_digest(const char *text)
{
    return text != NULL && g_regex_match_simple("\\Asha256:[0-9a-f]{64}\\z", text, 0, 0);
}

gboolean croft_fetched_receive(CroftFetched *fetched, CroftBuild *build, GVariant *result,
                               GError **error)
{
    g_auto(CroftMembers) read = {NULL};
    GVariant *layers = croft_members_strings(&read, result, "layers");
    const char *digest = croft_vardict_text(result, "digest");
    g_autofree char *scope = scope_of(&build->owner);
    gint64 count = 0;

    if (layers == NULL || !is_digest(digest))
        return croft_fail(error, CROFT_ERROR_INTERNAL, "The builder's answer is malformed");
    fetched->digest = g_strdup(digest);
    if (!croft_image_fetch_default(build->host, error) ||
        (fetched->known =
             croft_store_find_layers(build->host->store, scope, layers, &count, error)) == NULL ||
        (fetched->archive =
             croft_spool_file_new(build->host, build->owner.id, CROFT_DISK_MAX, 0, error)) == NULL)
        return FALSE;

    g_autofree char *known = g_strdup_printf("%" G_GINT64_FORMAT, count);
    CroftScriptCall send = {(const char *[]){"send", known, NULL}, .archive = fetched->archive};
    if (count > 0)
        croft_build_log(build, _("Layers that you have already: %d of %d"), (int)count,
                        (int)g_variant_n_children(layers));
    return croft_script_call(build, &send, NULL, error);
}

CroftStoreItem *croft_fetched_unpack(const CroftFetched *fetched, CroftBuild *build, GError **error)
{
    croft_build_begin_step(build, _("Unpacking the image"));

    g_autoptr(CroftStoreItem) item = add(build->host, &build->owner, fetched->archive->fd, error);
    return item != NULL && croft_build_check(build, error) ? g_steal_pointer(&item) : NULL;
}

gboolean croft_fetched_record(const CroftFetched *fetched, CroftBuild *build,
                              const CroftOwner *owner, GError **error)
{
    g_autoptr(CroftStoreItem) item = croft_fetched_unpack(fetched, build, error);
    CroftImage spec = {
        .name = build->name, .kind = build->kind, .source = build->source, .build = build->id};

    if (item == NULL)
        return FALSE;
    croft_image_set_item(&spec, item);
    spec.digest = fetched->digest;

    g_autoptr(CroftImage) image = croft_image_put(build->host, owner, &spec, error);
    return image != NULL;
}
