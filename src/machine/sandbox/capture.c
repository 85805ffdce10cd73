/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/capture.h"

#include "machine/node/guest.h"
#include "machine/node/saved-memory.h"
#include "machine/sandbox/layers.h"

gboolean croft_pause_begin(CroftPause *pause, CroftSandbox *sandbox, gboolean sync, GError **error)
{
    *pause = (CroftPause){sandbox, croft_machines_find(sandbox->host, sandbox->machine)};
    if ((sandbox->state == CROFT_SUSPENDED && !croft_machine_run(pause->machine, error)) ||
        !croft_guest_freeze(pause->machine, sync, error))
        return FALSE;
    pause->paused_at = g_get_monotonic_time();
    return croft_machine_pause(pause->machine, error);
}

void croft_pause_end(CroftPause *pause)
{
    g_autoptr(CroftMachine) machine = g_steal_pointer(&pause->machine);
    g_autoptr(GError) error = NULL;

    if (machine == NULL)
        return;
    /* A suspended one stays frozen too. The thaw comes with its resume. */
    if (!(pause->sandbox->state == CROFT_SUSPENDED
              ? croft_machine_pause(machine, &error)
              : croft_guest_continue_nowait(machine, &error))) {
        croft_sandbox_log(pause->sandbox, "it does not go on yet after being copied: %s",
                          error->message);
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
    }
    pause->paused_for = g_get_monotonic_time() - pause->paused_at;
}

void croft_copy_clear(CroftCopy *copy)
{
    g_clear_pointer(&copy->disk, croft_item_unref);
    g_clear_pointer(&copy->memory, croft_item_unref);
}

static gboolean take_running(CroftCopy *copy, CroftSandbox *sandbox, CroftStoreItem *disk,
                             gboolean with_memory, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    g_auto(CroftPause) pause = {0};

    if ((with_memory && (copy->memory = croft_memory_prepare(machine, error)) == NULL) ||
        !croft_pause_begin(&pause, sandbox, TRUE, error) ||
        (with_memory && !croft_memory_save(machine, copy->memory, error)) ||
        !croft_item_copy_disk(disk, copy->disk, error))
        return FALSE;
    croft_pause_end(&pause);
    copy->paused_for += pause.paused_for;
    return TRUE;
}

gboolean croft_copy_take(CroftCopy *copy, CroftSandbox *sandbox, gboolean with_memory,
                         GError **error)
{
    CroftStoreClient *store = sandbox->host->store;
    g_autoptr(CroftStoreItem) disk = croft_layers_get_small_disk(sandbox, &copy->paused_for, error);

    if (disk == NULL ||
        (copy->disk = croft_store_create_disk(store, disk->parent, disk->size, error)) == NULL)
        return FALSE;
    if (sandbox->machine != NULL) {
        if (!take_running(copy, sandbox, disk, with_memory, error))
            return FALSE;
    } else if (!croft_item_copy_disk(disk, copy->disk, error) ||
               (with_memory && sandbox->memory_item != NULL &&
                (copy->memory = croft_store_get(store, sandbox->memory_item, error)) == NULL)) {
        return FALSE;
    }
    if (copy->memory != NULL && !croft_memory_fits_host(copy->memory))
        g_clear_pointer(&copy->memory, croft_item_unref);
    copy->disk->disk_used = croft_item_measure(disk);
    /* A resize that failed may have left the disk to be grown. */
    return disk->size == sandbox->size.disk ||
           croft_item_grow(&copy->disk, sandbox->size.disk, error);
}

gboolean croft_copy_seal(CroftCopy *copy, const CroftSize *size, GError **error)
{
    return croft_item_seal(&copy->disk, NULL, error) &&
           (copy->memory == NULL || (croft_memory_flatten(&copy->memory, size, error) &&
                                     croft_memory_make_durable(&copy->memory, size, error)));
}
