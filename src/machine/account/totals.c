/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/totals.h"

#include "machine/cluster/cluster.h"
#include "machine/cluster/ledger.h"
#include "machine/records/sandboxes.h"

#define ASK_TIMEOUT (2 * G_TIME_SPAN_SECOND)

typedef struct {
    CroftAmounts used;
    gint64 sandboxes;
    double spent; /* since each host last told the cluster */
} Sum;

struct CroftTotals {
    CroftHost *host;
    GHashTable *sums; /* of the other hosts, by the owners' names */
};

static gboolean read_here(CroftHost *host, gint64 owner, CroftQuotaStatus *status,
                          gint64 *sandboxes, GError **error)
{
    return (*sandboxes = croft_sandbox_count_owned(host, owner, error)) >= 0 &&
           croft_quota_read(host, owner, status, error);
}

static gboolean add_owner(GVariantBuilder *owners, CroftHost *host, const CroftOwnerRecord *owner,
                          GError **error)
{
    CroftQuotaStatus status;
    CroftAmounts used;
    gint64 sandboxes;

    if (!read_here(host, owner->id, &status, &sandboxes, error))
        return FALSE;
    for (int i = 0; i < CROFT_N_SLICED; i++)
        used.of[i] = (gint64)status.used[i];
    g_variant_builder_add_parsed(owners, "{%s, <{'used': %v, 'sandboxes': <%x>, 'spent': <%d>}>}",
                                 owner->name, croft_amounts_describe(&used), sandboxes,
                                 status.spent_here - status.spent_shared);
    return TRUE;
}

GVariant *croft_totals_handle_ask(CroftRemoteCall *call, GError **error)
{
    g_auto(GVariantBuilder) owners = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    const char *name = croft_vardict_text(call->arguments, "owner");

    if (name != NULL) {
        CroftOwnerRecord owner = {croft_records_find_owner(call->host, name, TRUE), name};

        return owner.id < 0 || add_owner(&owners, call->host, &owner, error)
                   ? g_variant_builder_end(&owners)
                   : NULL;
    }

    g_autoptr(GPtrArray) records = croft_records_list_present_owners(call->host, error);
    for (guint i = 0; records != NULL && i < records->len; i++) {
        if (!add_owner(&owners, call->host, records->pdata[i], error))
            return NULL;
    }
    return records != NULL ? g_variant_builder_end(&owners) : NULL;
}

static Sum *add_amounts(CroftTotals *totals, const char *owner, CroftAmounts amounts)
{
    Sum *sum = g_hash_table_lookup(totals->sums, owner);

    if (sum == NULL)
        g_hash_table_insert(totals->sums, g_strdup(owner), sum = g_new0(Sum, 1));
    for (int i = 0; i < CROFT_N_SLICED; i++)
        sum->used.of[i] += amounts.of[i];
    return sum;
}

static void add_answer(CroftTotals *totals, GVariant *owners)
{
    for (gsize i = 0; i < g_variant_n_children(owners); i++) {
        g_autoptr(GVariant) fields = NULL;
        const char *name;
        double spent = 0;

        g_variant_get_child(owners, i, "{&sv}", &name, &fields);
        g_variant_lookup(fields, "spent", "d", &spent);

        g_autoptr(GVariant) used = g_variant_lookup_value(fields, "used", G_VARIANT_TYPE_VARDICT);
        Sum *sum = add_amounts(totals, name, croft_amounts_parse(used));
        sum->sandboxes += croft_vardict_number(fields, "sandboxes");
        sum->spent += spent;
    }
}

static void add_slices(CroftTotals *totals, const char *owner, GHashTable *silent)
{
    g_autoptr(GPtrArray) slices =
        croft_ledger_list(croft_cluster_get_etcd(totals->host), owner, CROFT_ETCD_STALE_OK, NULL);

    for (guint i = 0; slices != NULL && i < slices->len; i++) {
        const CroftSlice *slice = slices->pdata[i];

        if (g_hash_table_contains(silent, slice->host))
            add_amounts(totals, slice->owner, slice->held);
    }
}

CroftTotals *croft_totals_gather(CroftHost *host, const char *owner)
{
    CroftTotals *totals = g_new(CroftTotals, 1);

    *totals = (CroftTotals){host, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    if (!croft_cluster_is_member(host))
        return totals;

    GVariantBuilder arguments = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    croft_vardict_add_text(&arguments, "owner", owner);

    CroftRemoteRequest request = {CROFT_TOTALS_ASK, g_variant_builder_end(&arguments), ASK_TIMEOUT};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);
    g_autoptr(GHashTable) silent = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (g_str_equal(answer->host, croft_cluster_get_name(host)))
            continue;
        if (answer->result != NULL)
            add_answer(totals, answer->result);
        else
            g_hash_table_add(silent, answer->host);
    }
    if (g_hash_table_size(silent) > 0)
        add_slices(totals, owner, silent);
    return totals;
}

void croft_totals_free(CroftTotals *totals)
{
    g_hash_table_unref(totals->sums);
    g_free(totals);
}

gboolean croft_totals_read(const CroftTotals *totals, const CroftOwnerRecord *owner,
                           CroftQuotaStatus *status, gint64 *sandboxes, GError **error)
{
    const Sum *sum = g_hash_table_lookup(totals->sums, owner->name);

    if (!read_here(totals->host, owner->id, status, sandboxes, error))
        return FALSE;
    if (sum == NULL)
        return TRUE;
    for (int i = 0; i < CROFT_N_SLICED; i++)
        status->used[i] += (double)sum->used.of[i];
    status->used[CROFT_QUOTA_BUDGET] += sum->spent;
    *sandboxes += sum->sandboxes;
    return TRUE;
}
