/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/layers.h"

#include "common/vardict.h"
#include "machine/node/drive.h"
#include "machine/records/sandbox-status.h"

/* Above its image, a chain is longer than the store would have it only while merges lag behind. */
#define DISKS_MAX 11

static gboolean finish(CroftSandbox *sandbox, CroftStoreItem **disk, GTimeSpan *paused_for,
                       GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    gint64 started = g_get_monotonic_time();

    if (machine == NULL) {
        croft_machines_await_discarded(sandbox->host, (*disk)->id);
    } else {
        if (!croft_drive_switch(machine, *disk, error))
            return FALSE;
        *paused_for += g_get_monotonic_time() - started;
    }
    return croft_item_seal_parent(disk, error);
}

CroftStoreItem *croft_layers_get_disk(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    GTimeSpan paused_for = 0;

    if (machine != NULL && machine->disk != NULL &&
        g_str_equal(machine->disk->id, sandbox->disk_item))
        return croft_item_ref(machine->disk);

    g_autoptr(CroftStoreItem) disk =
        croft_store_get(sandbox->host->store, sandbox->disk_item, error);
    if (disk == NULL || (!disk->parent_sealed && !finish(sandbox, &disk, &paused_for, error)))
        return NULL;
    return g_steal_pointer(&disk);
}

static gboolean is_worth_a_layer(CroftStoreItem *disk, CroftMachine *machine)
{
    gint64 disks =
        g_strv_length((char **)disk->chain) - croft_vardict_number(disk->description, "imageFiles");

    return croft_item_measure(disk) > CROFT_QUICK_COPY_BYTES && disks < DISKS_MAX &&
           (machine == NULL || croft_drive_may_switch(machine));
}

/* Nothing has changed if this fails. */
static CroftStoreItem *make_overlay(CroftStoreItem *disk, CroftMachine *machine, GError **error)
{
    g_autoptr(CroftStoreItem) overlay = croft_item_create_overlay(disk, error);

    /* Flushed while the guest runs, which then waits only for what it writes meanwhile. */
    if (overlay == NULL || (machine != NULL && !croft_item_flush(disk, error)) ||
        (machine != NULL && !croft_drive_open(machine, overlay, error)))
        return NULL;
    return g_steal_pointer(&overlay);
}

static CroftStoreItem *get_small_disk(CroftSandbox *sandbox, gboolean is_local_copy,
                                      GTimeSpan *paused_for, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    g_autoptr(CroftStoreItem) disk = croft_layers_get_disk(sandbox, error);
    g_autoptr(GError) failure = NULL;

    if (disk == NULL || !is_worth_a_layer(disk, machine) ||
        (is_local_copy && croft_store_has_reflinks()))
        return g_steal_pointer(&disk);
    if (machine == NULL)
        croft_machines_await_discarded(sandbox->host, disk->id);

    g_autoptr(CroftStoreItem) overlay = make_overlay(disk, machine, &failure);
    if (overlay == NULL) {
        croft_sandbox_log(sandbox, "its whole disk is copied: %s", failure->message);
        return g_steal_pointer(&disk);
    }
    if (!croft_sandbox_set_disk_item(sandbox, overlay->id, error))
        return NULL;
    if (machine != NULL)
        croft_machine_set_disk_id(machine, overlay->id);
    return finish(sandbox, &overlay, paused_for, error) ? g_steal_pointer(&overlay) : NULL;
}

CroftStoreItem *croft_layers_get_small_disk(CroftSandbox *sandbox, GTimeSpan *paused_for,
                                            GError **error)
{
    return get_small_disk(sandbox, TRUE, paused_for, error);
}

CroftStoreItem *croft_layers_seal_large_disk(CroftSandbox *sandbox, GError **error)
{
    return get_small_disk(sandbox, FALSE, &(GTimeSpan){0}, error);
}
