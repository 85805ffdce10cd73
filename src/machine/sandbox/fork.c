/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/fork.h"

#include <glib/gi18n.h>

#include "machine/account/history.h"
#include "machine/base/parallel.h"
#include "machine/node/devices.h"
#include "machine/node/hardware.h"
#include "machine/node/pool/provision.h"
#include "machine/node/saved-memory.h"
#include "machine/records/sandbox-spec.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/batch.h"
#include "machine/sandbox/capture.h"
#include "machine/sandbox/launch.h"
#include "machine/sandbox/layers.h"

/* When private copies for all would be larger than this, the copies share a new template. */
#define SHARE_ABOVE_BYTES (256 * CROFT_MIB)
#define STARTS_AT_ONCE_MAX 8

typedef struct {
    CroftMachine *parent;
    CroftStoreItem *parent_disk;
    CroftMachine *blank;
    GBytes *devices;
} Direct;

static gboolean copy_memory_or_disk(guint index, gpointer data, GError **error)
{
    Direct *direct = data;

    if (index == 1)
        return croft_item_copy_disk(direct->parent_disk, direct->blank->disk, error);
    return (direct->devices = croft_memory_copy(direct->parent, direct->blank, error)) != NULL;
}

static gboolean load_or_flush(guint index, gpointer data, GError **error)
{
    Direct *direct = data;

    if (index == 1)
        return croft_item_flush(direct->blank->disk, error);
    return croft_devices_load(direct->blank, direct->devices, error);
}

/* One copy of a running guest goes from QEMU to QEMU, and takes its unsynced writes in memory. */
static gboolean fork_directly(CroftSandbox *parent, CroftSandbox *child, GTimeSpan *paused_for,
                              GError **error)
{
    CroftHost *host = parent->host;
    g_autoptr(CroftMachine) machine = croft_machines_find(host, parent->machine);
    g_autoptr(CroftStoreItem) disk = croft_layers_get_small_disk(parent, paused_for, error);
    g_autoptr(CroftPendingMachine) blank =
        disk != NULL
            ? croft_provision_blank(host, &parent->size, parent->base_item, disk->parent, error)
            : NULL;
    Direct direct = {machine, disk, blank};
    g_auto(CroftPause) pause = {0};

    if (blank == NULL || !croft_memory_precopy(machine, blank, error) ||
        !croft_pause_begin(&pause, parent, FALSE, error))
        return FALSE;

    gboolean copied = croft_parallel(2, 2, copy_memory_or_disk, &direct, error);
    G_GNUC_UNUSED g_autoptr(GBytes) devices = direct.devices;
    croft_pause_end(&pause);
    *paused_for += pause.paused_for;
    return copied && croft_parallel(2, 2, load_or_flush, &direct, error) &&
           croft_sandbox_launch(child, &blank, FALSE, error) &&
           croft_sandbox_note_resume(child, NULL, error);
}

typedef struct {
    GPtrArray *children;
    CroftCopy copy;
    CroftDiskUse use;
} Batch;

static gboolean start_child(guint index, gpointer data, GError **error)
{
    Batch *batch = data;
    CroftSandbox *child = batch->children->pdata[index];
    CroftStoreItem *memory = batch->copy.memory;
    g_autoptr(CroftPendingMachine) machine = croft_provision_machine(
        child->host, &child->size, batch->copy.disk, batch->use, memory, error);

    return machine != NULL && croft_sandbox_launch(child, &machine, FALSE, error) &&
           croft_sandbox_note_resume(child, memory != NULL ? NULL : "no_memory_snapshot", error);
}

static gboolean prepare(Batch *batch, const CroftSize *size, GError **error)
{
    CroftCopy *copy = &batch->copy;
    guint count = batch->children->len;
    gint64 each = copy->disk->disk_used +
                  (copy->memory != NULL ? croft_memory_get_changed_bytes(copy->memory) : 0);

    if (count > 1 && each * count > SHARE_ABOVE_BYTES) {
        batch->use = CROFT_DISK_SEALED;
        return croft_copy_seal(copy, size, error);
    }
    batch->use = count > 1 ? CROFT_DISK_COPY : CROFT_DISK_OWN;
    /* Memory without a parent is mapped as it is, and so must last. */
    return (count > 1 || croft_item_flush(copy->disk, error)) &&
           (copy->memory == NULL || copy->memory->parent != NULL ||
            croft_memory_make_durable(&copy->memory, size, error));
}

static gboolean fork_by_copy(CroftSandbox *parent, GPtrArray *children, gboolean with_memory,
                             GTimeSpan *paused_for, GError **error)
{
    Batch batch = {children};
    gboolean done = croft_copy_take(&batch.copy, parent, with_memory, error);

    g_clear_pointer(&parent->lock, croft_lock_release);
    *paused_for = batch.copy.paused_for;
    done = done && prepare(&batch, &parent->size, error) &&
           croft_parallel(children->len, MIN(g_get_num_processors() + 1, STARTS_AT_ONCE_MAX),
                          start_child, &batch, error);
    croft_copy_clear(&batch.copy);
    return done;
}

static GPtrArray *record_children(const CroftSandbox *parent, const CroftForkRequest *request,
                                  GError **error)
{
    GTimeSpan ttl = request->ttl >= 0 ? request->ttl : parent->host->settings.default_ttl;
    gint64 now = g_get_real_time();
    gboolean stricter = (request->isolated && !parent->isolated) ||
                        (request->no_env && !parent->no_env && !parent->isolated);
    CroftSandboxSpec spec = {
        .owner = parent->owner,
        .name = request->name,
        .image = parent->image,
        .size = parent->size,
        .isolated = parent->isolated || request->isolated,
        .no_env = parent->no_env || request->no_env,
        .owner_access = parent->owner_access && !stricter,
        .networks = parent->networks,
        .egress = parent->egress,
        .idle_stop = parent->idle_stop,
        .expires_at = ttl > 0 ? now + ttl : 0,
        .delete_at = request->delete_after > 0 ? now + request->delete_after : 0,
        .source_kind = "sandbox",
        .source_id = parent->id,
        .source_name = parent->name,
        .inherits_labels = TRUE,
        .inherits_variables = !stricter,
        .only_reads_volumes = request->isolated && !parent->isolated,
        .idempotency = request->idempotency,
    };

    if (stricter && !request->disk_only) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("A copy with \"isolated\" or \"noEnv\" must be of the disk only, because "
                     "memory may hold the secrets of its source"));
        return NULL;
    }
    /*
     * A copy inherits the deadline, so that forking does not evade it. The caller may set another,
     * as with an update.
     */
    if (request->ttl < 0 && parent->expires_at > now)
        spec.expires_at = parent->expires_at;
    return croft_batch_record(parent->host, &spec, request->count, error);
}

/* A guest that booted has no template to tell a blank machine what devices to have. */
static gboolean fits_a_blank(const CroftSandbox *parent)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(parent->host, parent->machine);

    return machine != NULL && croft_hardware_meets(croft_hardware(), machine->needs) &&
           (machine->base_id != NULL || croft_layout_of(machine->needs) == CROFT_LAYOUT_CURRENT);
}

GPtrArray *croft_sandbox_fork(CroftSandbox *parent, const CroftForkRequest *request,
                              GTimeSpan *paused_for, GError **error)
{
    g_autoptr(GPtrArray) children = record_children(parent, request, error);
    g_autoptr(GError) failure = NULL;

    if (children == NULL)
        return NULL;
    *paused_for = 0;

    gboolean direct = request->count == 1 && !request->disk_only && fits_a_blank(parent);
    gboolean done = direct
                        ? fork_directly(parent, children->pdata[0], paused_for, &failure)
                        : fork_by_copy(parent, children, !request->disk_only, paused_for, &failure);
    for (guint i = 0; i < children->len; i++) {
        CroftSandbox *child = children->pdata[i];

        if (done)
            croft_history_add(parent->host, parent->id, "fork", child->name);
        else
            croft_batch_abandon(child, failure);
    }
    if (done)
        return g_steal_pointer(&children);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}
