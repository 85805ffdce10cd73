/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/builder.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "machine/account/quota.h"
#include "machine/node/guest.h"
#include "machine/node/pool/pool.h"
#include "machine/node/pool/provision.h"
#include "machine/records/records.h"
#include "machine/sandbox/batch.h"
#include "machine/sandbox/delete.h"
#include "machine/sandbox/image-copies.h"
#include "machine/sandbox/launch.h"
#include "machine/sandbox/layers.h"
#include "machine/sandbox/reconcile.h"

#define ADMISSION_POLL (500 * G_TIME_SPAN_MILLISECOND)

gboolean croft_builder_check_image(CroftHost *host, GError **error)
{
    g_autoptr(CroftImage) image =
        croft_image_find(host, &(CroftOwner){0}, CROFT_BUILDER_IMAGE, error);

    croft_error_reword_missing(error,
                               _("Pulls and builds need the image \"%s\": an administrator adds it "
                                 "with \"croftctl image build %s\""),
                               CROFT_BUILDER_IMAGE, CROFT_BUILDER_IMAGE);
    return image != NULL;
}

CroftStoreItem *croft_builder_get_image(CroftHost *host, GError **error)
{
    g_autoptr(CroftLock) lock = NULL;
    g_autoptr(CroftImage) image =
        croft_builder_check_image(host, error)
            ? croft_image_obtain(host, &(CroftOwner){0}, CROFT_BUILDER_IMAGE, &lock, error)
            : NULL;

    return image != NULL ? croft_store_get(host->store, image->disk_item, error) : NULL;
}

gboolean croft_builder_choose_size(CroftHost *host, const CroftOwner *owner,
                                   const CroftSizeRequest *request, CroftSize *size, GError **error)
{
    gint64 limit = croft_quota_get_storage_limit(host, owner->id, error);

    *size = host->settings.default_size;
    if (limit < 0 || !croft_size_request_apply(request, 0, size, error))
        return FALSE;
    if (request->numbers.disk == 0)
        size->disk = CROFT_BUILD_DISK_DEFAULT;
    /* It does not count as storage, so it must not be a way round that limit. */
    return size->disk <= MAX(limit, CROFT_BUILD_DISK_DEFAULT) ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("A build's disk may pass %s only within your limit of storage"),
                      CROFT_BUILD_DISK_DEFAULT_TEXT);
}

static gboolean lacks_room(const GError *error)
{
    return g_error_matches(error, CROFT_ERROR, CROFT_ERROR_LIMIT_REACHED) ||
           g_error_matches(error, CROFT_ERROR, CROFT_ERROR_CAPACITY_EXCEEDED);
}

/* An owner's builds wait for each other, and do not fail for the room that they take together. */
static GPtrArray *admit(CroftBuild *build, const CroftSandboxSpec *spec, GError **error)
{
    for (; croft_build_check(build, error); g_usleep(ADMISSION_POLL)) {
        gboolean had_rival = croft_build_has_rival(build);
        g_autoptr(GError) failure = NULL;
        GPtrArray *batch = croft_batch_record(build->host, spec, 1, &failure);

        if (batch != NULL)
            return batch;
        if (!g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_RATE_LIMITED) &&
            !(lacks_room(failure) && (had_rival || croft_build_has_rival(build)))) {
            g_propagate_error(error, g_steal_pointer(&failure));
            break;
        }
    }
    return NULL;
}

static CroftPendingMachine *take_clone(CroftHost *host, const CroftStoreItem *disk,
                                       const CroftSize *size, GError **error)
{
    const char *name = croft_vardict_text(disk->description, "name");
    g_autofree char *label = name != NULL ? g_strdup(name) : g_strconcat("image ", disk->id, NULL);
    g_autoptr(CroftPool) pool =
        croft_pools_get(host->pools, &(CroftPoolSource){label, disk->id, NULL, *size}, error);

    return pool != NULL ? croft_pool_take(pool, error) : NULL;
}

gboolean croft_builder_start(CroftBuild *build, CroftStoreItem *disk, const CroftSize *size,
                             gboolean from_pool, GError **error)
{
    g_autofree char *name = g_strconcat("build-", build->id, NULL);
    CroftSandboxSpec spec = {
        .owner = build->owner.id,
        .build = build->id,
        .name = name,
        .image = CROFT_BUILDER_IMAGE,
        .size = {size->cpus, size->memory, MAX(size->disk, disk->size)},
        .isolated = TRUE,
        .no_env = TRUE,
        .networks = "",
        .egress = build->egress,
        .source_kind = "image",
        .source_id = disk->id,
        .source_name = CROFT_BUILDER_IMAGE,
    };

    croft_build_set_progress(build, &(CroftBuildProgress){_("Starting a sandbox to work in")});

    g_autoptr(GPtrArray) batch = admit(build, &spec, error);
    if (batch == NULL)
        return FALSE;

    g_autoptr(CroftPendingMachine) machine =
        from_pool ? take_clone(build->host, disk, &spec.size, error)
                  : croft_provision_machine(build->host, &spec.size, disk, CROFT_DISK_SEALED, NULL,
                                            error);
    return machine != NULL && croft_sandbox_launch(batch->pdata[0], &machine, FALSE, error);
}

/* One that was stopped or has rebooted may have lost writes. */
static CroftSandbox *lock_running(CroftBuild *build, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(build->host, build->id, error);

    if (sandbox == NULL || sandbox->machine != NULL)
        return g_steal_pointer(&sandbox);
    croft_fail(error, CROFT_ERROR_INTERRUPTED,
               _("The build's sandbox was stopped: start it again"));
    return NULL;
}

gboolean croft_builder_copy(CroftBuild *build, gboolean with_memory, CroftCopy *copy,
                            GError **error)
{
    g_autoptr(CroftSandbox) sandbox = lock_running(build, error);

    if (sandbox == NULL || !croft_copy_take(copy, sandbox, with_memory, error))
        return FALSE;
    g_clear_pointer(&sandbox->lock, croft_lock_release);
    return croft_copy_seal(copy, &sandbox->size, error);
}

CroftStoreItem *croft_builder_finish(CroftBuild *build, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = lock_running(build, error);
    g_autoptr(CroftStoreItem) disk = sandbox != NULL ? croft_layers_get_disk(sandbox, error) : NULL;

    if (disk == NULL)
        return NULL;

    g_autoptr(CroftMachine) machine = croft_machines_find(build->host, sandbox->machine);
    if ((sandbox->state == CROFT_SUSPENDED && !croft_machine_run(machine, error)) ||
        !croft_guest_freeze(machine, TRUE, error) || !croft_sandbox_remove(sandbox, error))
        return NULL;
    g_clear_pointer(&machine, croft_machine_unref);
    croft_machines_await_discarded(build->host, disk->id);
    return croft_item_seal(&disk, NULL, error) ? g_steal_pointer(&disk) : NULL;
}
