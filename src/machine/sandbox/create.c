/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/create.h"

#include <glib/gi18n.h>

#include "machine/account/history.h"
#include "machine/account/mounts.h"
#include "machine/account/quota.h"
#include "machine/base/egress.h"
#include "machine/cluster/snapshots.h"
#include "machine/node/pool/pool.h"
#include "machine/node/saved-memory.h"
#include "machine/records/sandbox-spec.h"
#include "machine/records/sandbox-status.h"
#include "machine/records/snapshots.h"
#include "machine/sandbox/attach.h"
#include "machine/sandbox/batch.h"
#include "machine/sandbox/image-copies.h"
#include "machine/sandbox/launch.h"
#include "machine/sandbox/policy.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/snapshot.h"
#include "machine/sandbox/streams.h"

/* Less than the 25 seconds after which D-Bus clients give up. */
#define REPLY_TIMEOUT (20 * G_TIME_SPAN_SECOND)

typedef struct {
    GPtrArray *sandboxes; /* one */
    CroftPool *pool;
    char *memory_item; /* of its source, or NULL */
    GStrv entrypoint;  /* or NULL */
} Start;

/* Why a machine from a pool lacks the memory of the pool's source, or NULL if it has it. */
static const char *explain_boot(const char *memory_item, const CroftMachine *machine)
{
    if (memory_item == NULL)
        return "no_memory_snapshot";
    if (!machine->boots)
        return NULL;

    g_autoptr(CroftStoreItem) memory = croft_store_get(machine->host->store, memory_item, NULL);
    return memory != NULL && !croft_memory_fits_host(memory) ? "cpu_mismatch" : "restore_failed";
}

static gboolean start(gpointer data, GError **error)
{
    g_autofree Start *work = data;
    g_autoptr(GPtrArray) sandboxes = work->sandboxes;
    g_autoptr(CroftPool) pool = work->pool;
    g_autofree char *memory_item = work->memory_item;
    g_auto(GStrv) entrypoint = work->entrypoint;
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftPendingMachine) machine = croft_pool_take(pool, &failure);
    CroftSandbox *sandbox = sandboxes->pdata[0];

    if (machine != NULL &&
        (memory_item == NULL ||
         croft_sandbox_note_resume(sandbox, explain_boot(memory_item, machine), &failure)) &&
        croft_sandbox_launch(sandbox, &machine, FALSE, &failure) &&
        croft_sandbox_check_volumes(sandbox, &failure) &&
        (entrypoint == NULL ||
         croft_sandbox_start_command(sandbox, (const char *const *)entrypoint, &failure)))
        return TRUE;
    /* One that has begun to run is left to the stop or the deletion that interrupted this. */
    if (sandbox->machine == NULL || !croft_error_is_interruption(failure))
        croft_batch_abandon(sandbox, failure);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean spec_from_image(CroftHost *host, const CroftImage *image,
                                const CroftCreateRequest *request, CroftSandboxSpec *spec,
                                GError **error)
{
    const CroftSize *usual = &host->settings.default_size;

    spec->image = spec->source_name = image->name;
    spec->source_kind = "image";
    spec->source_id = image->disk_item;
    spec->size = (CroftSize){image->size.cpus > 0 ? image->size.cpus : usual->cpus,
                             image->size.memory > 0 ? image->size.memory : usual->memory,
                             image->memory_item != NULL ? image->size.disk : usual->disk};
    if (!croft_size_request_apply(&request->size, image->size.disk, &spec->size, error))
        return FALSE;
    return image->memory_item == NULL || croft_size_equal(&spec->size, &image->size) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("Image \"%s\" has running programs, which fix its size: give no size"),
                      image->name);
}

static CroftPool *get_image_pool(CroftHost *host, const CroftOwner *owner,
                                 const CroftCreateRequest *request, CroftSandboxSpec *spec,
                                 CroftImage **image, GError **error)
{
    g_autoptr(CroftLock) lock = NULL;

    if ((*image = croft_image_obtain(host, owner, request->image, &lock, error)) == NULL ||
        !spec_from_image(host, *image, request, spec, error))
        return NULL;

    /* Every owner can read a pool's label. */
    g_autofree char *label =
        (*image)->owner != 0 ? g_strconcat("image ", spec->source_id, NULL) : g_strdup(spec->image);
    CroftPoolSource source = {label, spec->source_id, (*image)->memory_item, spec->size};
    return croft_pools_get(host->pools, &source, error);
}

/* Leaves *@command NULL if none is asked for. @image is NULL for a snapshot. */
static gboolean get_entrypoint(const CroftCreateRequest *request, const CroftImage *image,
                               GStrv *command, GError **error)
{
    if (!request->entrypoint)
        return TRUE;
    if (image == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"entrypoint\" needs an image: a snapshot has none"));
    *command = croft_image_get_command(image);
    return **command != NULL ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("Image \"%s\" has no ENTRYPOINT or CMD: leave \"entrypoint\" out"),
                      image->name);
}

static gboolean check_memory_allows(const CroftSnapshot *snapshot, gboolean isolated,
                                    gboolean no_env, GError **error)
{
    if (snapshot->memory_item == NULL ||
        ((!isolated || snapshot->isolated) && (!no_env || snapshot->no_env || snapshot->isolated)))
        return TRUE;
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("Snapshot \"%s\" has memory, which may hold the secrets of its source: for "
                        "\"isolated\" or \"noEnv\", use a snapshot without memory"),
                      snapshot->name);
}

static gboolean check_egress_allows(const CroftSnapshot *snapshot, const char *egress,
                                    GError **error)
{
    g_autofree char *allowed = croft_egress_intersect(egress, snapshot->egress);

    return g_str_equal(allowed, egress) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("Snapshot \"%s\" limits egress, and a copy may not be looser: give no "
                        "egress, and change it afterwards with \"croft egress\""),
                      snapshot->name);
}

static gboolean spec_from_snapshot(const CroftSnapshot *snapshot, const CroftCreateRequest *request,
                                   CroftSandboxSpec *spec, GError **error)
{
    spec->image = snapshot->image;
    spec->size = snapshot->size;
    spec->isolated |= snapshot->isolated;
    spec->no_env |= snapshot->no_env;
    spec->source_kind = "snapshot";
    spec->source_id = snapshot->id;
    spec->source_name = snapshot->name;
    spec->inherits_variables = TRUE;
    if (request->egress == NULL)
        spec->egress = snapshot->egress;
    if (!check_memory_allows(snapshot, request->isolated, request->no_env, error) ||
        !check_egress_allows(snapshot, spec->egress, error) ||
        !croft_size_request_apply(&request->size, snapshot->size.disk, &spec->size, error))
        return FALSE;
    return snapshot->memory_item == NULL || croft_size_equal(&spec->size, &snapshot->size) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("Snapshot \"%s\" has memory, which fixes its size: give no size, or use a "
                        "snapshot without memory"),
                      snapshot->name);
}

static CroftPool *get_pool(CroftHost *host, const CroftOwner *owner,
                           const CroftCreateRequest *request, CroftSandboxSpec *spec,
                           CroftSnapshot **snapshot, CroftImage **image, GError **error)
{
    if (request->snapshot == NULL && request->snapshot_labels == NULL)
        return get_image_pool(host, owner, request, spec, image, error);

    *snapshot =
        request->snapshot != NULL
            ? croft_snapshot_locate(host, owner->id, request->snapshot, error)
            : croft_snapshot_locate_newest(host, owner->id, request->snapshot_labels, error);
    if (*snapshot == NULL || !spec_from_snapshot(*snapshot, request, spec, error))
        return NULL;
    return croft_snapshot_get_pool(*snapshot, &spec->size, error);
}

char *croft_sandbox_create(CroftHost *host, const CroftOwner *owner,
                           const CroftCreateRequest *request, GError **error)
{
    gint64 now = g_get_real_time();
    CroftSandboxSpec spec = {
        .owner = owner->id,
        .name = request->name,
        .isolated = request->isolated,
        .no_env = request->no_env,
        .owner_access = request->owner_access,
        .secrets = request->secrets,
        .volumes = request->volumes,
        .caller = owner,
        .egress = request->egress != NULL ? request->egress : CROFT_EGRESS_OPEN,
        .idle_stop = request->idle_stop,
        .expires_at = request->ttl > 0 ? now + request->ttl : 0,
        .delete_at = request->delete_after > 0 ? now + request->delete_after : 0,
        .lease = request->lease,
        .labels = request->labels,
        .variables = request->variables,
        .idempotency = request->idempotency,
    };
    g_autoptr(CroftSnapshot) snapshot = NULL;
    g_autoptr(CroftImage) image = NULL;
    g_auto(GStrv) entrypoint = NULL;
    g_autoptr(CroftPool) pool = get_pool(host, owner, request, &spec, &snapshot, &image, error);
    g_autofree char *networks =
        pool != NULL && get_entrypoint(request, image, &entrypoint, error) &&
                croft_policy_check_access(spec.owner_access, spec.isolated, spec.egress, error)
            ? croft_networks_from_option(request->networks,
                                         croft_policy_has_default(host, spec.isolated), error)
            : NULL;

    spec.networks = networks;
    g_autoptr(CroftVolumeClaims) claims =
        networks != NULL ? croft_mounts_claim(host, owner, spec.volumes, error) : NULL;
    GPtrArray *sandboxes = claims != NULL ? croft_batch_record(host, &spec, 1, error) : NULL;

    g_clear_pointer(&claims, croft_volume_claims_free);
    if (sandboxes == NULL)
        return NULL;

    g_autofree char *id = g_strdup(((CroftSandbox *)sandboxes->pdata[0])->id);
    Start *work = g_new(Start, 1);
    *work = (Start){sandboxes, g_steal_pointer(&pool),
                    g_strdup(image != NULL ? image->memory_item : snapshot->memory_item),
                    g_steal_pointer(&entrypoint)};
    if (!(request->wait ? start(work, error)
                        : croft_host_run_for(host, REPLY_TIMEOUT, start, work, error)))
        return NULL;
    return g_steal_pointer(&id);
}

static gboolean replace_machine(CroftSandbox *sandbox, const CroftSnapshot *snapshot,
                                CroftPool *pool, GError **error)
{
    g_autoptr(CroftPendingMachine) machine = croft_pool_take(pool, error);
    g_autoptr(GError) failure = NULL;

    if (machine == NULL)
        return FALSE;

    const char *reason = explain_boot(snapshot->memory_item, machine);
    if (croft_sandbox_launch(sandbox, &machine, FALSE, &failure))
        return croft_sandbox_note_resume(sandbox, reason, error) &&
               croft_sandbox_set_image(sandbox, snapshot->image, error);
    if (machine == NULL && sandbox->machine == NULL)
        croft_sandbox_mark_failed(sandbox, failure->message);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

typedef struct {
    CroftSandbox *sandbox;
    const CroftSize *size;
} Rollback;

/*
 * The record keeps its size until the new machine is ready, so the new size is reserved beside it.
 */
static gboolean admit_rollback(gpointer data, GError **error)
{
    CroftSandbox *sandbox = ((Rollback *)data)->sandbox;
    const CroftSize *size = ((Rollback *)data)->size;
    gboolean is_up = sandbox->machine != NULL;
    CroftGrowth growth = {is_up ? 1 : 0, FALSE, size->memory > sandbox->size.memory,
                          size->disk > sandbox->size.disk};

    return croft_sandbox_reserve_size(sandbox, size, error) &&
           (is_up || croft_sandbox_admit(sandbox, &sandbox->size, error)) &&
           croft_quota_admit(sandbox->host, sandbox->owner, growth, error);
}

static gboolean roll_back_to(CroftSandbox *sandbox, const CroftSnapshot *snapshot, CroftPool *pool,
                             const CroftSize *size, GError **error)
{
    g_autofree char *egress = croft_egress_intersect(sandbox->egress, snapshot->egress);
    g_autoptr(GError) unreleased = NULL;
    Rollback rollback = {sandbox, size};

    if (!croft_quota_transact(sandbox->host, CROFT_COMMIT_LAZY, admit_rollback, &rollback, error))
        return FALSE;

    gboolean done = (g_str_equal(egress, sandbox->egress) ||
                     croft_policy_change(sandbox, NULL, egress, error)) &&
                    replace_machine(sandbox, snapshot, pool, error);
    if (!croft_sandbox_reserve_size(sandbox, &(CroftSize){0}, &unreleased))
        croft_sandbox_log(sandbox, "%s", unreleased->message);
    return done;
}

gboolean croft_sandbox_roll_back(CroftSandbox *sandbox, const char *name, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot =
        croft_snapshot_locate(sandbox->host, sandbox->owner, name, error);

    if (snapshot == NULL ||
        !check_memory_allows(snapshot, sandbox->isolated, sandbox->no_env, error))
        return FALSE;
    if (snapshot->isolated && !sandbox->isolated)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Snapshot \"%s\" is isolated and sandbox \"%s\" is not: make a new "
                            "sandbox from it instead"),
                          snapshot->name, sandbox->name);

    CroftSize size = snapshot->memory_item != NULL ? snapshot->size : sandbox->size;
    size.disk = MAX(size.disk, snapshot->size.disk);
    g_autoptr(CroftPool) pool = croft_snapshot_get_pool(snapshot, &size, error);
    if (pool == NULL || !roll_back_to(sandbox, snapshot, pool, &size, error))
        return FALSE;
    croft_history_add(sandbox->host, sandbox->id, "rollback", snapshot->name);
    return TRUE;
}
