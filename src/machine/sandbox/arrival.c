/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/arrival.h"

#include <glib-unix.h>
#include <glib/gi18n.h>
#include <sys/socket.h>

#include "machine/account/mounts.h"
#include "machine/account/owner.h"
#include "machine/account/quota.h"
#include "machine/account/replica.h"
#include "machine/base/parallel.h"
#include "machine/node/capacity.h"
#include "machine/node/console.h"
#include "machine/node/fetch.h"
#include "machine/node/hardware.h"
#include "machine/node/saved-memory.h"
#include "machine/records/dump.h"
#include "machine/records/records.h"
#include "machine/records/s3-copies.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/stop.h"
#include "machine/sandbox/transit.h"

static gboolean get_flag(GVariant *fields, const char *name)
{
    gboolean flag = FALSE;

    g_variant_lookup(fields, name, "b", &flag);
    return flag;
}

static gboolean check_hardware(GVariant *needs, gboolean may_boot, GError **error)
{
    return needs == NULL || may_boot || croft_hardware_meets(croft_hardware(), needs) ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("That host's processor, accelerator or QEMU cannot run the sandbox's "
                        "memory, so its processes would be lost: choose another host, or allow a "
                        "cold boot"));
}

static gboolean check_fits(const CroftHostResource *resource, gint64 more, const char *setting,
                           GError **error)
{
    return resource->committed + more <= resource->limit ||
           croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                      _("That host's sandboxes would pass its %s in croft.conf"), setting);
}

static gboolean check_room(CroftHost *host, GVariant *offer, GError **error)
{
    CroftSize size = {
        .cpus = croft_vardict_number(offer, "cpus"),
        .memory = get_flag(offer, "needsRoom") ? croft_vardict_number(offer, "memory") : 0,
        .disk = croft_vardict_number(offer, "disk"),
    };
    CroftCapacity capacity = {0};

    return croft_hardware_check_allowed(host, error) &&
           croft_capacity_admit(host, size.memory > 0, &size, FALSE, error) &&
           croft_capacity_read(host, &capacity, error) &&
           check_fits(&capacity.memory, size.memory, "MemoryOvercommit", error) &&
           check_fits(&capacity.disk, size.disk, "DiskOvercommit", error);
}

typedef struct {
    const CroftRemoteCall *call;
    CroftStoreItem *disk, *memory;
    int hold;
} Items;

static void items_free(Items *items)
{
    g_clear_pointer(&items->disk, croft_item_unref);
    g_clear_pointer(&items->memory, croft_item_unref);
    if (items->hold >= 0)
        close(items->hold);
    g_free(items);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Items, items_free)

static gboolean fetch_one(guint index, gpointer data, GError **error)
{
    Items *items = data;
    const CroftRemoteCall *call = items->call;
    const char *id = croft_vardict_text(call->arguments, index == 0 ? "diskItem" : "memoryItem");
    CroftStoreItem **item = index == 0 ? &items->disk : &items->memory;

    return id == NULL || (*item = croft_fetch_item(call->host, call->origin, id, error)) != NULL;
}

static Items *fetch(const CroftRemoteCall *call, GError **error)
{
    g_autoptr(Items) items = g_new(Items, 1);

    *items = (Items){call, .hold = -1};
    return croft_parallel(2, 2, fetch_one, items, error) ? g_steal_pointer(&items) : NULL;
}

static gboolean on_hold_ended(int fd, GIOCondition condition, gpointer data)
{
    return G_SOURCE_REMOVE;
}

GVariant *croft_arrival_consider(CroftRemoteCall *call, GError **error)
{
    GVariant *offer = call->arguments;
    g_autoptr(GVariant) needs = g_variant_lookup_value(offer, "needs", G_VARIANT_TYPE("a{ss}"));
    g_autoptr(Items) items = NULL;
    int ends[2];

    if (!check_hardware(needs, get_flag(offer, "mayBoot"), error) ||
        !check_room(call->host, offer, error) || (items = fetch(call, error)) == NULL)
        return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        croft_fail_errno(error, "Cannot make a socket");
        return NULL;
    }
    items->hold = ends[0];
    call->reply_stream = ends[1];
    g_unix_fd_add_full(G_PRIORITY_DEFAULT, ends[0], G_IO_IN, on_hold_ended, g_steal_pointer(&items),
                       (GDestroyNotify)items_free);
    return g_variant_new("a{sv}", NULL);
}

typedef struct {
    CroftHost *host;
    const CroftArrival *arrival;
    GVariant *mounts;
    CroftOwner owner;
} Loading;

static gboolean load(gpointer data, GError **error)
{
    const Loading *work = data;
    const CroftArrival *arrival = work->arrival;
    const CroftHome *home = arrival->home;

    return croft_transit_begin(work->host, home->id, arrival->role, home->host, home->revision,
                               error) &&
           croft_dump_load(work->host, arrival->dump, home->id, work->owner.id, home->epoch + 1,
                           arrival->disk->id, arrival->memory != NULL ? arrival->memory->id : NULL,
                           error) &&
           croft_mounts_import(work->host, work->owner.id, home->id, work->mounts, error) &&
           (arrival->role != CROFT_ROLE_RECOVERING ||
            croft_s3_copy_note_recovery(work->host, home->id, !arrival->is_outdated, error));
}

/* An earlier move may have left one. */
static gboolean clear_old_record(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(CroftSandbox) old = croft_sandbox_read(host, id, NULL);

    return old == NULL || (!croft_sandbox_settle(old, NULL) && !croft_sandbox_reread(old, NULL)) ||
           croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("That host still has an earlier copy of it: try again"));
}

CroftSandbox *croft_arrival_record(CroftHost *host, const CroftArrival *arrival, GError **error)
{
    const CroftHome *home = arrival->home;
    g_autoptr(CroftLock) lock =
        croft_lock_acquire(host->queues, home->id, CROFT_PRIORITY_NORMAL, error);
    g_autoptr(GVariant) mounts = g_variant_lookup_value(arrival->dump, "mounts", NULL);
    g_autoptr(CroftVolumeClaims) claims = NULL;
    Loading loading = {host, arrival, mounts};

    /* Its grants and tokens refer to secrets and keys, which may be new. */
    if (lock == NULL || !clear_old_record(host, home->id, error) ||
        !croft_replica_catch_up(host, error) ||
        !croft_owner_for_name(host, home->owner, &loading.owner, error) ||
        (claims = croft_mounts_claim_exported(host, loading.owner.id, mounts, error)) == NULL ||
        !croft_records_transact(host, CROFT_COMMIT_DURABLE, load, &loading, error))
        return NULL;
    croft_quota_settle(host, loading.owner.id);
    return croft_sandbox_read_locked(host, home->id, g_steal_pointer(&lock), error);
}

void croft_arrival_abandon(CroftSandbox *sandbox)
{
    g_autoptr(GError) error = NULL;

    if (!croft_transit_drop(sandbox, &error))
        croft_sandbox_log(sandbox, "its record stays for now: %s", error->message);
}

static gboolean fail_overtaken(GError **error)
{
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("The move was called off: try again"));
}

gboolean croft_arrival_commit(CroftSandbox *sandbox, const CroftHome *home, GError **error)
{
    CroftHost *host = sandbox->host;
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autoptr(GError) failure = NULL;
    CroftTransit transit;

    if (!croft_transit_read(host, sandbox->id, &transit, error))
        return FALSE;
    croft_directory_add_move(txn, home, croft_cluster_get_name(host));
    if (croft_etcd_commit(croft_cluster_get_etcd(host), txn, &failure) > 0)
        return croft_transit_keep(sandbox, &transit, error);
    if (croft_sandbox_settle(sandbox, NULL))
        return TRUE;
    if (failure == NULL)
        return fail_overtaken(error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* All that is likely to fail comes before the commit, while the source can still run it. */
static gboolean admit(CroftSandbox *sandbox, const CroftArrival *arrival, GVariant *manner,
                      GError **error)
{
    /* A cold boot would lose what the guest had not synced. */
    gboolean may_boot =
        get_flag(manner, "mayBoot") && !sandbox->stopped_unfrozen && !sandbox->stopped_starting;
    /* A deadline may have passed since the source stopped it. */
    gboolean runs = get_flag(manner, "runs") &&
                    (sandbox->cause != CROFT_CAUSE_MOVE || croft_sandbox_wakes_on_use(sandbox));
    g_auto(CroftPreparedStart) start = {0};

    if ((arrival->memory != NULL &&
         !check_hardware(arrival->memory->properties, may_boot, error)) ||
        (runs && !croft_sandbox_prepare_start(sandbox, &start, error))) {
        croft_arrival_abandon(sandbox);
        return FALSE;
    }
    return croft_arrival_commit(sandbox, arrival->home, error) &&
           (!runs || (croft_sandbox_finish_start(sandbox, &start, error) &&
                      (!get_flag(manner, "suspends") ||
                       croft_sandbox_suspend(sandbox, CROFT_CAUSE_NONE, error))));
}

GVariant *croft_arrival_take(CroftRemoteCall *call, GError **error)
{
    CroftHost *host = call->host;
    const char *id = croft_vardict_text(call->arguments, "id");
    g_autoptr(GVariant) dump =
        g_variant_lookup_value(call->arguments, "record", G_VARIANT_TYPE_VARDICT);
    g_autoptr(GVariant) console =
        g_variant_lookup_value(call->arguments, "console", G_VARIANT_TYPE_BYTESTRING);
    g_autoptr(CroftHome) home = croft_directory_get(host, id, CROFT_ETCD_CURRENT, error);
    g_autoptr(Items) items = NULL;

    if (home == NULL)
        return NULL;
    if (home->revision != croft_vardict_number(call->arguments, "revision")) {
        fail_overtaken(error);
        return NULL;
    }
    if ((items = fetch(call, error)) == NULL)
        return NULL;

    CroftArrival arrival = {CROFT_ROLE_ARRIVING, home, dump, items->disk, items->memory};
    g_autoptr(CroftSandbox) sandbox = croft_arrival_record(host, &arrival, error);
    if (sandbox == NULL)
        return NULL;

    g_autoptr(GBytes) log = g_variant_get_data_as_bytes(console);
    croft_console_write(id, log);
    return admit(sandbox, &arrival, call->arguments, error)
               ? croft_sandbox_describe(sandbox, TRUE, error)
               : NULL;
}
