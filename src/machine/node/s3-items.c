/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/s3-items.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/s3-record.h"
#include "machine/records/s3-copies.h"

typedef struct {
    CroftHost *host;
    const char *id;
    CroftStoreItem *item;
} Transfer;

static gboolean write_item(int fd, gpointer data, GError **error)
{
    Transfer *transfer = data;

    transfer->item = croft_store_write_item(transfer->host->store, transfer->id, fd, error);
    return transfer->item != NULL;
}

/* Each try has a name of its own, since one that fails may leave a part. */
static char *upload(const CroftS3 *s3, CroftStoreItem *item, char **parent, GError **error)
{
    CroftHost *host = s3->host;
    g_autofree char *suffix = croft_id_new();
    g_autofree char *name = g_strconcat(item->id, "-", suffix, NULL);
    g_autofree char *path =
        g_strconcat(croft_cluster_get_name(host), "/" CROFT_S3_ITEMS, name, NULL);
    Transfer transfer = {host, item->id};
    gboolean is_whole = croft_s3_object_put(host, name, NULL, NULL, error) &&
                        croft_s3_upload(s3, path, item->disk_used, write_item, &transfer, error);
    g_autoptr(CroftStoreItem) written = transfer.item;

    if (!is_whole ||
        (item->sealed && !croft_s3_object_put(host, name, item->id, written->parent, error)))
        return NULL;
    *parent = g_strdup(written->parent);
    return g_steal_pointer(&name);
}

GVariant *croft_s3_write_chain(const CroftS3 *s3, const char *subject, CroftStoreItem *top,
                               GError **error)
{
    CroftHost *host = s3->host;
    g_auto(GVariantBuilder) chain = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autofree char *id = g_strdup(top->id), *child = NULL;

    while (id != NULL) {
        g_autofree CroftS3Object *known = croft_s3_object_find(host, id, NULL);
        g_autoptr(CroftStoreItem) item =
            known == NULL ? croft_store_hold(host->store, id, error) : NULL;
        g_autofree char *parent = known != NULL ? g_strdup(known->parent) : NULL;
        GVariantBuilder link = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

        if (known == NULL && item == NULL) {
            /* A merge has taken it since its child was written, so that is written again. */
            if (child != NULL && !croft_s3_object_put(host, child, NULL, NULL, NULL))
                g_debug("The object %s is still taken for whole", child);
            return NULL;
        }

        g_autofree char *name =
            known != NULL ? g_strdup(known->name) : upload(s3, item, &parent, error);
        if (name == NULL || !croft_s3_object_set_used(host, name, subject, TRUE, error))
            return NULL;
        croft_vardict_add_text(&link, "object", name);
        croft_vardict_add_text(&link, "id", known != NULL || item->sealed ? id : NULL);
        g_variant_builder_add_value(&chain, g_variant_builder_end(&link));
        g_free(child);
        child = g_steal_pointer(&name);
        g_free(id);
        id = g_steal_pointer(&parent);
    }
    return g_variant_ref_sink(g_variant_builder_end(&chain));
}

/* JSON gives an av. */
static GVariant *get_link(GVariant *chain, gsize index)
{
    g_autoptr(GVariant) child = g_variant_get_child_value(chain, index);

    return g_variant_is_of_type(child, G_VARIANT_TYPE_VARIANT) ? g_variant_get_variant(child)
                                                               : g_steal_pointer(&child);
}

void croft_s3_abandon_chain(CroftHost *host, const char *subject, GVariant *chain)
{
    g_autoptr(GVariant) top = get_link(chain, 0);
    g_autoptr(GError) error = NULL;

    if (!croft_s3_object_set_used(host, croft_vardict_text(top, "object"), subject, FALSE, &error))
        g_debug("An object stays in use: %s", error->message);
}

static gboolean read_item(int fd, gpointer data, GError **error)
{
    Transfer *transfer = data;

    transfer->item = croft_store_read_item(transfer->host->store, transfer->id, fd, error);
    return transfer->item != NULL;
}

static CroftStoreItem *read_from(const CroftS3 *s3, const char *source, GVariant *chain,
                                 gsize index, GError **error)
{
    g_autoptr(GVariant) link = get_link(chain, index);
    Transfer transfer = {s3->host, croft_vardict_text(link, "id")};
    g_autofree char *path =
        g_strconcat(source, "/" CROFT_S3_ITEMS, croft_vardict_text(link, "object"), NULL);
    g_autoptr(CroftStoreItem) parent = NULL;

    if (transfer.id != NULL &&
        (transfer.item = croft_store_hold(s3->host->store, transfer.id, NULL)) != NULL)
        return transfer.item;
    if (index + 1 < g_variant_n_children(chain) &&
        (parent = read_from(s3, source, chain, index + 1, error)) == NULL)
        return NULL;
    if (!croft_s3_download(s3, path, read_item, &transfer, error))
        g_prefix_error(error, _("%s in the S3 store was not read: "), path);
    return transfer.item;
}

CroftStoreItem *croft_s3_read_chain(const CroftS3 *s3, const char *source, GVariant *chain,
                                    GError **error)
{
    return read_from(s3, source, chain, 0, error);
}
