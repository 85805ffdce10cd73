/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/admin/admin.h"

#include "machine/capacity.h"
#include "machine/fleet/quota.h"
#include "machine/owner/history.h"
#include "machine/parallel.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/settle.h"
#include "machine/sandbox/stop.h"
#include "machine/vm/hardware.h"
#include "machine/vm/pool.h"
#include "machine/vm/template.h"

#define SANDBOXES_AT_ONCE_MAX 16

static GVariant *describe_resource(const CroftResource *resource)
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

        if (g_str_equal(croft_row_text(pool, "image"), host->settings.default_image) &&
            g_str_equal(croft_row_text(pool, "state"), "failed"))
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
    return g_variant_new_parsed("{'version': <%s>, 'accelerator': <%s>, 'fastPath': <%b>,"
                                " 'sandboxes': %v, 'memory': %v, 'disk': %v, 'pools': %v}",
                                PACKAGE_VERSION, croft_hardware()->accelerator,
                                has_fast_path(host, pools), describe_counts(counts),
                                describe_resource(&capacity.memory),
                                describe_resource(&capacity.disk), pools);
}

GVariant *croft_admin_collect(CroftHost *host, GError **error)
{
    gint64 items = 0, bytes = 0;

    croft_pools_trim(host->pools);
    croft_machines_await_discarded(host, NULL);
    if (!croft_history_prune(host, error) || !croft_template_collect(host, error) ||
        !croft_store_collect(host->store, &items, &bytes, error))
        return NULL;
    return g_variant_new_parsed("{'items': <%x>, 'bytes': <%x>}", items, bytes);
}

typedef struct {
    CroftHost *host;
    gboolean (*func)(CroftSandbox *sandbox, GError **error);
    GPtrArray *rows;
    GError *first_error;
} Round;

static gboolean visit(guint index, gpointer data, GError **unused)
{
    Round *round = data;
    const char *id = croft_row_text(round->rows->pdata[index], "id");
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_begin(round->host, id, &error);

    if ((sandbox != NULL && round->func(sandbox, &error)) ||
        g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_prefix_error(&error, "Sandbox %s: ", id);
    g_message("%s", error->message);
    if (g_atomic_pointer_compare_and_exchange(&round->first_error, NULL, error))
        error = NULL;
    return TRUE;
}

static gboolean go_round(CroftHost *host, gboolean (*func)(CroftSandbox *, GError **),
                         GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error,
        "SELECT id FROM sandboxes WHERE state NOT IN ('stopped', 'failed') OR stop_cause = 'host'"
        " ORDER BY last_activity DESC",
        "");
    Round round = {host, func, rows};

    if (rows == NULL ||
        !croft_parallel(rows->len, MIN(2 * g_get_num_processors(), SANDBOXES_AT_ONCE_MAX), visit,
                        &round, error))
        return FALSE;
    if (round.first_error == NULL)
        return TRUE;
    g_propagate_error(error, round.first_error);
    return FALSE;
}

static gboolean save(CroftSandbox *sandbox, GError **error)
{
    return croft_sandbox_stop(sandbox, CROFT_CAUSE_HOST, error);
}

gboolean croft_admin_save_all(CroftHost *host, GError **error)
{
    g_atomic_int_set(&host->closed, TRUE);
    croft_pools_retire(host->pools, NULL);

    gboolean saved = go_round(host, save, error);
    croft_pools_await_refill(host->pools);
    croft_machines_await_discarded(host, NULL);
    return saved;
}

static gboolean restore(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (sandbox->cause != CROFT_CAUSE_HOST || croft_sandbox_is_down(sandbox) ||
        croft_sandbox_resume(sandbox, NULL, &failure))
        return TRUE;
    if (!croft_error_is_quota(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    /* That is its owner's affair, and no failure of the host's. */
    croft_sandbox_log(sandbox, "it stays stopped: %s", failure->message);
    return TRUE;
}

gboolean croft_admin_restore_all(CroftHost *host, GError **error)
{
    g_atomic_int_set(&host->closed, FALSE);
    croft_pools_review(host->pools);
    return go_round(host, restore, error);
}
