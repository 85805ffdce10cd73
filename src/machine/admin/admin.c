/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/admin/admin.h"

#include "common/vardict.h"
#include "machine/image/cache.h"
#include "machine/node/capacity.h"
#include "machine/node/fetch.h"
#include "machine/node/hardware.h"
#include "machine/node/pool/pool.h"
#include "machine/node/pool/template.h"
#include "machine/records/history.h"
#include "machine/records/selection.h"
#include "machine/sandbox/layers.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/snapshot.h"
#include "machine/sandbox/volumes.h"

static GVariant *describe_resource(const CroftHostResource *resource)
{
    return g_variant_new_parsed(
        "{'total': <%x>, 'available': <%x>, 'committed': <%x>, 'limit': <%x>}", resource->total,
        resource->available, resource->committed, resource->limit);
}

static GVariant *describe_counts(const gint64 *count)
{
    GVariantBuilder counts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (int state = 0; state < CROFT_N_STATES; state++)
        g_variant_builder_add_parsed(&counts, "{%s, <%x>}", croft_state_name(state), count[state]);
    return g_variant_builder_end(&counts);
}

static gboolean has_fast_path(CroftHost *host, GVariant *pools)
{
    for (gsize i = 0; i < g_variant_n_children(pools); i++) {
        g_autoptr(GVariant) pool = g_variant_get_child_value(pools, i);

        if (g_str_equal(croft_vardict_text(pool, "image"), host->settings.default_image) &&
            g_str_equal(croft_vardict_text(pool, "state"), "failed"))
            return FALSE;
    }
    return host->settings.fast_path;
}

GVariant *croft_admin_status(CroftHost *host, GError **error)
{
    g_autoptr(GVariant) pools = g_variant_ref_sink(croft_pools_describe(host->pools));
    gint64 counts[CROFT_N_STATES];
    CroftCapacity capacity;

    if (!croft_sandbox_count(host, counts, error) || !croft_capacity_read(host, &capacity, error))
        return NULL;
    return g_variant_new_parsed(
        "{'version': <%s>, 'accelerator': <%s>, 'fastPath': <%b>,"
        " 'drained': <%b>, 'sandboxes': %v, 'memory': %v, 'disk': %v,"
        " 'pools': %v}",
        PACKAGE_VERSION, croft_hardware()->accelerator, has_fast_path(host, pools),
        croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN), describe_counts(counts),
        describe_resource(&capacity.memory), describe_resource(&capacity.disk), pools);
}

static void merge_if_stopped(CroftHost *host, const char *id)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_try_lock(host, id);
    g_autoptr(GError) error = NULL;

    if (sandbox == NULL || sandbox->state != CROFT_STOPPED)
        return;

    g_autoptr(CroftStoreItem) disk = croft_layers_get_disk(sandbox, NULL);
    if (disk == NULL || disk->layers_used == 0)
        return;
    croft_machines_await_discarded(host, disk->id);
    if (!croft_store_merge_disk(host->store, disk->id, &error))
        croft_sandbox_log(sandbox, "its layers are not merged yet: %s", error->message);
}

/* Gives back the space of what stopped sandboxes have overwritten in layers that only they use. */
static gboolean merge_layers(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) stopped = croft_records_select(host, CROFT_SELECT_STOPPED, error);

    for (guint i = 0;
         stopped != NULL && i < stopped->len && !g_cancellable_is_cancelled(host->exiting); i++)
        merge_if_stopped(host, ((const CroftSandboxSummary *)stopped->pdata[i])->id);
    return stopped != NULL;
}

GVariant *croft_admin_collect(CroftHost *host, GError **error)
{
    gint64 items = 0, bytes = 0;

    croft_volumes_collect(host, NULL);
    croft_pools_trim(host->pools);
    croft_machines_await_discarded(host, NULL);
    if (!croft_snapshot_copies_collect(host, croft_fetch_get_retention(host), error) ||
        !croft_history_prune(host, error) || !croft_template_collect(host, error) ||
        !croft_fetch_collect(host, error) || !croft_builds_collect(host, error) ||
        !croft_build_caches_collect(host, error) ||
        !croft_store_collect(host->store, &items, &bytes, error) || !merge_layers(host, error))
        return NULL;
    return g_variant_new_parsed("{'items': <%x>, 'bytes': <%x>}", items, bytes);
}
