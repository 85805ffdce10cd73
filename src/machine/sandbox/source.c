/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/source.h"

#include "machine/cluster/catalogue.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/snapshots.h"
#include "machine/sandbox/images.h"

void croft_source_location_free(CroftSourceLocation *source)
{
    g_free(source->disk_item);
    g_strfreev(source->hosts);
    g_free(source);
}

static CroftSourceLocation *source_new(const char *disk_item, const char *memory_item,
                                       const CroftSize *size, GStrv hosts)
{
    CroftSourceLocation source = {g_strdup(disk_item), hosts, *size, memory_item != NULL};

    return g_memdup2(&source, sizeof source);
}

CroftSourceLocation *croft_source_locate(CroftHost *host, const CroftOwner *owner,
                                         GVariant *options)
{
    g_autoptr(GVariant) labels =
        g_variant_lookup_value(options, "fromLabels", G_VARIANT_TYPE("a{ss}"));
    const char *name = croft_vardict_text(options, "fromSnapshot");

    if (name == NULL && !g_variant_lookup(options, "fromLabels", "*", NULL)) {
        g_autoptr(CroftImage) image =
            croft_image_find(host, owner, croft_vardict_text(options, "image"), NULL);

        return image != NULL
                   ? source_new(image->disk_item, image->memory_item, &image->size,
                                croft_catalogue_list_hosts(host, image->disk_item, CROFT_HAS_COPY))
                   : NULL;
    }

    g_autoptr(CroftSnapshot) snapshot = NULL;
    if (name != NULL)
        snapshot = croft_snapshot_locate(host, owner->id, name, NULL);
    else if (labels != NULL && croft_labels_check(labels, NULL))
        snapshot = croft_snapshot_locate_newest(host, owner->id, labels, NULL);
    if (snapshot == NULL)
        return NULL;

    const char *hosts[] = {snapshot->home != NULL ? snapshot->home : croft_cluster_get_name(host),
                           NULL};
    return source_new(snapshot->disk_item, snapshot->memory_item, &snapshot->size,
                      g_strdupv((GStrv)hosts));
}
