/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/pool/provision.h"

#include <glib/gi18n.h>

#include "machine/node/pool/pool.h"
#include "machine/node/saved-memory.h"
#include "machine/node/start.h"

static CroftPendingMachine *start_blank(CroftHost *host, const CroftSize *size,
                                        CroftStoreItem *base, const char *parent_id, GError **error)
{
    g_autoptr(CroftStoreItem) disk =
        croft_store_create_disk(host->store, parent_id, size->disk, error);

    return disk != NULL ? croft_machine_start_blank(host, size, disk, base, NULL, error) : NULL;
}

CroftPendingMachine *croft_provision_blank(CroftHost *host, const CroftSize *size,
                                           const char *base_id, const char *parent_id,
                                           GError **error)
{
    CroftMachine *blank = croft_pools_take_blank(host->pools, size, base_id, parent_id, TRUE);
    g_autoptr(CroftStoreItem) base = NULL;

    if (blank != NULL)
        return blank;
    if (base_id != NULL && (base = croft_store_get(host->store, base_id, error)) == NULL)
        return NULL;
    return start_blank(host, size, base, parent_id, error);
}

static gboolean copy_durably(CroftStoreItem *from, CroftStoreItem *to, GError **error)
{
    return croft_item_copy_disk(from, to, error) && croft_item_flush(to, error);
}

static CroftPendingMachine *provision_boot(CroftHost *host, const CroftSize *size,
                                           CroftStoreItem *disk, CroftDiskUse use, GError **error)
{
    g_autoptr(CroftStoreItem) own =
        use == CROFT_DISK_OWN
            ? croft_item_ref(disk)
            : croft_store_create_disk(host->store, use == CROFT_DISK_COPY ? disk->parent : disk->id,
                                      size->disk, error);

    if (own == NULL || (use == CROFT_DISK_COPY && !copy_durably(disk, own, error)))
        return NULL;
    return croft_machine_start_boot(host, size, own, error);
}

static CroftPendingMachine *provision_blank_with_disk(CroftHost *host, const CroftSize *size,
                                                      CroftStoreItem *disk, CroftDiskUse use,
                                                      CroftStoreItem *base, GError **error)
{
    const char *parent_id = use == CROFT_DISK_SEALED ? disk->id : disk->parent;
    g_autoptr(CroftPendingMachine) blank = NULL;

    if (use != CROFT_DISK_OWN || disk->disk_used <= CROFT_QUICK_COPY_BYTES)
        blank = croft_pools_take_blank(host->pools, size, base->id, parent_id, FALSE);
    if (blank == NULL && use == CROFT_DISK_OWN)
        return croft_machine_start_blank(host, size, disk, base, NULL, error);
    if (blank == NULL && (blank = start_blank(host, size, base, parent_id, error)) == NULL)
        return NULL;
    if (use != CROFT_DISK_SEALED && !copy_durably(disk, blank->disk, error))
        return NULL;
    return g_steal_pointer(&blank);
}

/*
 * Nothing of the saved state has been read yet, so the fault is the host's, and a retry may work.
 */
static void blame_host(GError **error)
{
    if (error == NULL || !g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_INTERNAL))
        return;
    (*error)->code = CROFT_ERROR_UNAVAILABLE;
    g_prefix_error(
        error, "%s: ",
        _("No machine starts on the saved memory, which is kept. \"croftctl doctor\" may "
          "tell why, and \"croft stop --cold\" gives the memory up"));
}

CroftPendingMachine *croft_provision_machine(CroftHost *host, const CroftSize *size,
                                             CroftStoreItem *disk, CroftDiskUse use,
                                             CroftStoreItem *memory, GError **error)
{
    if (memory == NULL)
        return provision_boot(host, size, disk, use, error);

    g_autoptr(CroftStoreItem) base = croft_memory_get_base(memory, size, error);
    if (base == NULL)
        return NULL;

    g_autoptr(CroftPendingMachine) machine =
        provision_blank_with_disk(host, size, disk, use, base, error);
    if (machine == NULL) {
        blame_host(error);
        return NULL;
    }
    return croft_memory_load(memory, machine, error) ? g_steal_pointer(&machine) : NULL;
}
