/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/ledger.h"

#include <glib/gi18n.h>

#include "common/vardict.h"

/* One host keeps at most this part of a limit idle, and all of them together at most half. */
#define IDLE_PARTS 8
#define CONTENTION_TIMEOUT (10 * G_TIME_SPAN_SECOND)
#define BACKOFF_MIN (2 * G_TIME_SPAN_MILLISECOND)
#define BACKOFF_MAX (250 * G_TIME_SPAN_MILLISECOND)

static const char *const names[] = {CROFT_QUOTA_NAMES};

GVariant *croft_amounts_describe(const CroftAmounts *amounts)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (int i = 0; i < CROFT_N_SLICED; i++)
        croft_vardict_add_number(&fields, names[i], amounts->of[i]);
    return g_variant_builder_end(&fields);
}

CroftAmounts croft_amounts_parse(GVariant *fields)
{
    CroftAmounts amounts;

    for (int i = 0; i < CROFT_N_SLICED; i++)
        amounts.of[i] = croft_vardict_number(fields, names[i]);
    return amounts;
}

gint64 croft_ledger_get_idle_max(gint64 limit, guint hosts)
{
    return limit / MAX(IDLE_PARTS, 2 * (gint64)hosts);
}

/* One that does not exist is all 0. */
static gboolean read_amounts(CroftEtcd *etcd, const char *key, CroftAmounts *amounts,
                             gint64 *revision, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftEtcdEntry) entry = croft_etcd_get(etcd, key, CROFT_ETCD_CURRENT, &failure);

    *amounts = entry != NULL ? croft_amounts_parse(entry->value) : (CroftAmounts){0};
    *revision = entry != NULL ? entry->revision : 0;
    if (entry != NULL || g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static void put_slice(CroftEtcdTxn *txn, const char *key, const CroftAmounts *amounts)
{
    if (memcmp(amounts, &(CroftAmounts){0}, sizeof *amounts) == 0)
        croft_etcd_txn_delete(txn, key);
    else
        croft_etcd_txn_put(txn, key, croft_amounts_describe(amounts), 0);
}

typedef struct {
    gint64 deadline;
    GTimeSpan pause;
} Backoff;

static gboolean back_off(Backoff *backoff, GError **error)
{
    if (backoff->deadline == 0)
        *backoff = (Backoff){g_get_monotonic_time() + CONTENTION_TIMEOUT, BACKOFF_MIN};
    if (g_get_monotonic_time() >= backoff->deadline)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("Too many hosts are asking for a part of your limits at once: try "
                            "again"));
    g_usleep(g_random_int_range(0, (gint32)backoff->pause));
    backoff->pause = MIN(2 * backoff->pause, BACKOFF_MAX);
    return TRUE;
}

static void decide(const CroftLedgerRequest *request, CroftLedgerAnswer *answer)
{
    answer->is_granted = TRUE;
    for (int i = 0; i < CROFT_N_SLICED; i++) {
        gint64 need = request->need.of[i];
        gint64 left = request->limit.of[i] - answer->others.of[i] - need;

        if (need > 0 && left < 0)
            answer->is_granted = FALSE;
        else if (need > 0)
            need += croft_ledger_get_idle_max(left, request->hosts);
        answer->slice.of[i] = MAX(request->least.of[i], need);
    }
}

gboolean croft_ledger_take(CroftEtcd *etcd, const CroftLedgerRequest *request,
                           CroftLedgerAnswer *answer, GError **error)
{
    g_autofree char *sum_key = croft_etcd_key("quotas", request->owner, NULL);
    g_autofree char *key = croft_etcd_key("slices", request->owner, request->host, NULL);
    Backoff backoff = {0};

    do {
        CroftAmounts sum, held;
        gint64 revision, unused;

        /* In this order, the sum's revision also vouches for the slice. */
        if (!read_amounts(etcd, sum_key, &sum, &revision, error) ||
            !read_amounts(etcd, key, &held, &unused, error))
            return FALSE;
        for (int i = 0; i < CROFT_N_SLICED; i++)
            answer->others.of[i] = sum.of[i] - held.of[i];
        decide(request, answer);
        if (!answer->is_granted)
            return TRUE;
        for (int i = 0; i < CROFT_N_SLICED; i++)
            sum.of[i] = answer->others.of[i] + answer->slice.of[i];

        /* Also if the slice stays the same: its new revision stops a croft_ledger_reduce(). */
        g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
        croft_etcd_txn_expect(txn, sum_key, revision);
        croft_etcd_txn_put(txn, sum_key, croft_amounts_describe(&sum), 0);
        put_slice(txn, key, &answer->slice);
        if ((revision = croft_etcd_commit(etcd, txn, error)) != 0)
            return revision > 0;
    } while (back_off(&backoff, error));
    return FALSE;
}

static void slice_free(gpointer data)
{
    CroftSlice *slice = data;

    g_free(slice->owner);
    g_free(slice->host);
    g_free(slice);
}

GPtrArray *croft_ledger_list(CroftEtcd *etcd, const char *owner, CroftEtcdRead read, GError **error)
{
    g_autofree char *prefix = owner != NULL ? croft_etcd_key("slices", owner, "", NULL)
                                            : croft_etcd_key("slices", "", NULL);
    g_autoptr(GPtrArray) entries = croft_etcd_list(etcd, prefix, read, NULL, error);
    GPtrArray *slices = entries != NULL ? g_ptr_array_new_with_free_func(slice_free) : NULL;

    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];
        g_auto(GStrv) parts = croft_etcd_key_split(entry->key);

        if (g_strv_length(parts) == 3) {
            CroftSlice slice = {g_strdup(parts[1]), g_strdup(parts[2]), entry->revision,
                                croft_amounts_parse(entry->value)};

            g_ptr_array_add(slices, g_memdup2(&slice, sizeof slice));
        }
    }
    return slices;
}

gboolean croft_ledger_reduce(CroftEtcd *etcd, GPtrArray *slices, GError **error)
{
    const char *owner = ((const CroftSlice *)slices->pdata[0])->owner;
    g_autofree char *sum_key = croft_etcd_key("quotas", owner, NULL);
    Backoff backoff = {0};
    gint64 tried = -1;

    do {
        g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
        CroftAmounts sum;
        gint64 revision;

        if (!read_amounts(etcd, sum_key, &sum, &revision, error))
            return FALSE;
        /* Then it was a slice's condition that failed. */
        if (revision == tried)
            return TRUE;
        croft_etcd_txn_expect(txn, sum_key, tried = revision);
        for (guint i = 0; i < slices->len; i++) {
            const CroftSlice *slice = slices->pdata[i];
            g_autofree char *key = croft_etcd_key("slices", owner, slice->host, NULL);

            for (int quota = 0; quota < CROFT_N_SLICED; quota++)
                sum.of[quota] += slice->kept.of[quota] - slice->held.of[quota];
            croft_etcd_txn_expect(txn, key, slice->revision);
            put_slice(txn, key, &slice->kept);
        }
        croft_etcd_txn_put(txn, sum_key, croft_amounts_describe(&sum), 0);
        if ((revision = croft_etcd_commit(etcd, txn, error)) != 0)
            return revision > 0;
    } while (back_off(&backoff, error));
    return FALSE;
}

gboolean croft_ledger_forget(CroftEtcd *etcd, const char *host, GError **error)
{
    g_autoptr(GPtrArray) slices = croft_ledger_list(etcd, NULL, CROFT_ETCD_CURRENT, error);

    for (guint i = 0; slices != NULL && i < slices->len; i++) {
        const CroftSlice *slice = slices->pdata[i];
        CroftLedgerRequest nothing = {slice->owner, host};
        CroftLedgerAnswer answer;

        if (g_str_equal(slice->host, host) && !croft_ledger_take(etcd, &nothing, &answer, error))
            return FALSE;
    }
    return slices != NULL;
}
