/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/departure.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "machine/base/operation.h"
#include "machine/cluster/addresses.h"
#include "machine/cluster/directory.h"
#include "machine/cluster/placement.h"
#include "machine/cluster/remote.h"
#include "machine/node/console.h"
#include "machine/node/machine.h"
#include "machine/records/records.h"
#include "machine/sandbox/layers.h"
#include "machine/sandbox/transit.h"

#define TARGETS_ASKED_MAX 8

void croft_move_target_free(CroftMoveTarget *target)
{
    if (target->hold >= 0)
        close(target->hold);
    g_free(target->host);
    g_free(target);
}

static void add_manner(GVariantBuilder *fields, const CroftMoveManner *manner)
{
    croft_vardict_add_flag(fields, "runs", manner->runs);
    croft_vardict_add_flag(fields, "suspends", manner->suspends);
    croft_vardict_add_flag(fields, "mayBoot", manner->may_boot);
}

static gboolean check_no_build(const CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftSandbox) owners =
        croft_sandbox_find(sandbox->host, &(CroftOwner){sandbox->owner}, sandbox->id, NULL);

    return owners != NULL ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE, _("A build's sandbox cannot move"));
}

GVariant *croft_departure_describe(CroftSandbox *sandbox, const CroftMoveManner *manner,
                                   GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    g_autoptr(CroftStoreItem) disk = croft_layers_get_disk(sandbox, error), memory = NULL;
    GVariantBuilder offer = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    const CroftSize *size = manner->room != NULL ? manner->room : &sandbox->size;

    if (disk == NULL || !check_no_build(sandbox, error) ||
        (sandbox->memory_item != NULL &&
         (memory = croft_store_get(sandbox->host->store, sandbox->memory_item, error)) == NULL))
        return NULL;

    GVariant *needs = machine != NULL ? machine->needs : memory != NULL ? memory->properties : NULL;
    if (needs != NULL)
        g_variant_builder_add(&offer, "{sv}", "needs", needs);
    add_manner(&offer, manner);
    croft_vardict_add_flag(&offer, "needsRoom", manner->runs || manner->room != NULL);
    croft_vardict_add_number(&offer, "cpus", size->cpus);
    croft_vardict_add_number(&offer, "memory", size->memory);
    croft_vardict_add_number(&offer, "disk", size->disk);
    croft_vardict_add_text(&offer, "name", sandbox->name);
    croft_vardict_add_text(&offer, "diskItem", disk->parent);
    croft_vardict_add_text(&offer, "memoryItem", memory != NULL ? memory->id : sandbox->base_item);
    return g_variant_ref_sink(g_variant_builder_end(&offer));
}

static CroftMoveTarget *ask(CroftHost *host, GVariant *offer, const char *name, GError **error)
{
    CroftMoveTarget target = {.hold = -1};
    CroftRemoteRequest request = {CROFT_OPERATION_OFFER, offer, CROFT_REMOTE_NO_TIMEOUT,
                                  .reply_stream = &target.hold};
    g_autoptr(GVariant) answer = croft_remote_call(host, name, &request, error);

    if (answer == NULL) {
        g_prefix_error(error, _("Sandbox \"%s\" cannot move to %s: "),
                       croft_vardict_text(offer, "name"), name);
        return NULL;
    }
    target.host = g_strdup(name);
    return g_memdup2(&target, sizeof target);
}

static GStrv rank_others(CroftHost *host, GVariant *offer)
{
    CroftNeeds needs = {
        .size = {.cpus = croft_vardict_number(offer, "cpus"),
                 .memory = croft_vardict_number(offer, "memory")},
        .except = croft_cluster_get_name(host),
    };

    return croft_placement_rank(host, &needs);
}

CroftMoveTarget *croft_departure_find_target(CroftHost *host, GVariant *offer, const char *name,
                                             GError **error)
{
    if (!croft_cluster_check_quorum(host, error))
        return NULL;
    if (name != NULL)
        return ask(host, offer, name, error);

    g_auto(GStrv) names = rank_others(host, offer);
    g_autoptr(GError) first = NULL;
    for (guint i = 0; names[i] != NULL && i < TARGETS_ASKED_MAX; i++) {
        CroftMoveTarget *target = ask(host, offer, names[i], first == NULL ? &first : NULL);

        if (target != NULL)
            return target;
    }
    if (first != NULL)
        g_propagate_error(error, g_steal_pointer(&first));
    else
        croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                   _("No other host is up and open for sandbox \"%s\": \"croftctl host list\" "
                     "shows them"),
                   croft_vardict_text(offer, "name"));
    return NULL;
}

typedef struct {
    CroftSandbox *sandbox;
    const char *target;
    gint64 revision;
    GVariant *dump;
} Leaving;

static gboolean mark_leaving(gpointer data, GError **error)
{
    Leaving *work = data;
    CroftHost *host = work->sandbox->host;

    return croft_transit_begin(host, work->sandbox->id, CROFT_ROLE_LEAVING, work->target,
                               work->revision, error) &&
           (work->dump = croft_transit_dump(host, work->sandbox->id, error)) != NULL;
}

static GVariant *hand_over(const Leaving *leaving, const CroftMoveManner *manner, GError **error)
{
    const CroftSandbox *sandbox = leaving->sandbox;
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_autoptr(GBytes) console = croft_console_read(sandbox->id, NULL);

    add_manner(&fields, manner);
    croft_vardict_add_text(&fields, "id", sandbox->id);
    croft_vardict_add_number(&fields, "revision", leaving->revision);
    croft_vardict_add_text(&fields, "diskItem", sandbox->disk_item);
    croft_vardict_add_text(&fields, "memoryItem", sandbox->memory_item);
    g_variant_builder_add(&fields, "{sv}", "record", leaving->dump);
    g_variant_builder_add(&fields, "{sv}", "console",
                          g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, console, TRUE));

    /* It is finished also if the caller leaves, as a guest that moves itself does. */
    CroftOperation *call = croft_operation_get();
    g_autoptr(CroftOperation) own = croft_operation_new(NULL);
    CroftRemoteRequest request = {CROFT_OPERATION_TAKE, g_variant_builder_end(&fields),
                                  CROFT_REMOTE_NO_TIMEOUT};
    croft_operation_set(own);
    GVariant *description = croft_remote_call(sandbox->host, leaving->target, &request, error);
    croft_operation_set(call);
    return description;
}

/* Returns the revision of its entry, or -1. */
static gint64 prepare(CroftSandbox *sandbox, GError **error)
{
    CroftHost *host = sandbox->host;
    g_autoptr(CroftStoreItem) disk = croft_layers_get_disk(sandbox, error);

    if (disk == NULL || !croft_addresses_pin(host, sandbox->id, sandbox->address_index, error))
        return -1;

    g_autoptr(CroftHome) home = croft_directory_get(host, sandbox->id, CROFT_ETCD_CURRENT, error);
    if (home == NULL)
        return -1;
    if (!g_str_equal(home->host, croft_cluster_get_name(host))) {
        croft_sandbox_fail_moved(sandbox, error);
        return -1;
    }
    croft_machines_await_discarded(host, disk->id);
    return home->revision;
}

GVariant *croft_sandbox_depart(CroftSandbox *sandbox, const CroftMoveTarget *target,
                               const CroftMoveManner *manner, gboolean *is_here, GError **error)
{
    Leaving leaving = {sandbox, target->host, prepare(sandbox, error)};
    gboolean is_marked =
        leaving.revision >= 0 &&
        croft_records_transact(sandbox->host, CROFT_COMMIT_DURABLE, mark_leaving, &leaving, error);
    G_GNUC_UNUSED g_autoptr(GVariant) dump = leaving.dump;
    g_autoptr(GError) failure = NULL, unsettled = NULL;

    *is_here = !is_marked;
    if (!is_marked)
        return NULL;

    GVariant *description = hand_over(&leaving, manner, &failure);
    if (description != NULL) {
        if (!croft_transit_drop(sandbox, &unsettled))
            croft_sandbox_log(sandbox, "its old record stays for now: %s", unsettled->message);
        return description;
    }
    *is_here = croft_sandbox_settle(sandbox, &unsettled);
    if (*is_here)
        g_propagate_prefixed_error(error, g_steal_pointer(&failure),
                                   _("Sandbox \"%s\" cannot move to %s: "), sandbox->name,
                                   target->host);
    else if (g_error_matches(unsettled, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        croft_fail(error, CROFT_ERROR_INTERRUPTED,
                   _("Sandbox \"%s\" has moved to %s, but may not be running yet: %s"),
                   sandbox->name, target->host, failure->message);
    else
        g_propagate_error(error, g_steal_pointer(&unsettled));
    return NULL;
}
