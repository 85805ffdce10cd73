/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/slices.h"

#include "machine/account/owner.h"
#include "machine/account/quota-status.h"
#include "machine/base/parallel.h"
#include "machine/base/queue.h"
#include "machine/cluster/cluster.h"
#include "machine/records/records.h"

#define ASKED_AT_ONCE 16
#define ASK_TIMEOUT (2 * G_TIME_SPAN_SECOND)
/* How often others may take what was freed, before a refusal. */
#define ROUNDS_MAX 20

typedef enum {
    SHRINK_NOTHING,
    SHRINK_EXCESS,
    SHRINK_ALL,
} Shrink;

typedef struct {
    CroftHost *host;
    gint64 owner;
    guint hosts;
    Shrink shrink;
    CroftQuotaStatus status;
    CroftSliceRecord slices[CROFT_N_QUOTAS];
    CroftAmounts need;
    CroftLedgerAnswer answer;
} Account;

/* Held from reading the slices until the records agree with etcd again. */
static CroftLock *lock_slices(const Account *account)
{
    g_autofree char *queue = g_strdup_printf("slices %" G_GINT64_FORMAT, account->owner);

    return croft_lock_wait(account->host->queues, queue);
}

static guint count_hosts(CroftHost *host)
{
    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(host);

    return hosts->len;
}

static gboolean read_account(Account *account, GError **error)
{
    return croft_quota_read(account->host, account->owner, &account->status, error) &&
           croft_records_get_slices(account->host, account->owner, &account->status,
                                    account->slices, error);
}

/* What has no limit is not counted. */
static gint64 get_used(const Account *account, int quota)
{
    return account->status.limit[quota] >= 0 ? (gint64)account->status.used[quota] : 0;
}

static gint64 get_idle_max(const Account *account, int quota)
{
    return croft_ledger_get_idle_max(MAX((gint64)account->status.limit[quota], 0), account->hosts);
}

static CroftAmounts get_least(const Account *account)
{
    CroftAmounts least;

    for (int i = 0; i < CROFT_N_SLICED; i++)
        least.of[i] = MAX(get_used(account, i), account->slices[i].amount);
    return least;
}

/* In a transaction, so that nothing is admitted between the count and the cut. */
static gboolean shrink(gpointer data, GError **error)
{
    Account *account = data;
    gboolean has_changed = FALSE;

    if (!read_account(account, error))
        return FALSE;
    for (int i = 0; i < CROFT_N_SLICED; i++) {
        CroftSliceRecord *slice = &account->slices[i], before = *slice;
        gint64 used = get_used(account, i), idle_max = get_idle_max(account, i);

        if (account->shrink == SHRINK_ALL)
            slice->amount = 0;
        else if (account->shrink == SHRINK_EXCESS && slice->amount - used > idle_max)
            slice->amount = used + idle_max / 2;
        slice->held = MIN(slice->held, MAX(used, slice->amount));
        has_changed |= slice->held != before.held || slice->amount != before.amount;
    }
    return !has_changed || croft_records_set_slices(account->host, account->owner, &account->status,
                                                    account->slices, error);
}

/* A move may have cut an amount meanwhile, so only those that were needed are written over. */
static gboolean note_answer(gpointer data, GError **error)
{
    Account *account = data;

    if (!croft_records_get_slices(account->host, account->owner, &account->status, account->slices,
                                  error))
        return FALSE;
    for (int i = 0; i < CROFT_N_SLICED; i++) {
        gint64 room = (gint64)account->status.limit[i] - account->answer.others.of[i];

        account->slices[i].held = account->answer.slice.of[i];
        if (account->need.of[i] > 0)
            account->slices[i].amount = MIN(account->slices[i].held, room);
    }
    return croft_records_set_slices(account->host, account->owner, &account->status,
                                    account->slices, error);
}

/* With the lock. */
static gboolean take(Account *account, const char *name, GError **error)
{
    CroftHost *host = account->host;
    CroftLedgerRequest request = {name, croft_cluster_get_name(host), account->hosts};

    if (!croft_cluster_check_quorum(host, error) ||
        !croft_records_transact(host, CROFT_COMMIT_DURABLE, shrink, account, error))
        return FALSE;
    request.least = get_least(account);
    for (int i = 0; i < CROFT_N_SLICED; i++) {
        request.limit.of[i] = (gint64)account->status.limit[i];
        if (request.limit.of[i] < 0)
            account->need.of[i] = 0;
    }
    request.need = account->need;
    return croft_ledger_take(croft_cluster_get_etcd(host), &request, &account->answer, error) &&
           (!account->answer.is_granted ||
            croft_records_transact(host, CROFT_COMMIT_LAZY, note_answer, account, error));
}

GVariant *croft_slices_handle_yield(CroftRemoteCall *call, GError **error)
{
    const char *name = croft_vardict_text(call->arguments, "owner");
    CroftOwner owner;

    if (!croft_owner_for_name(call->host, name != NULL ? name : "", &owner, error))
        return NULL;

    Account account = {call->host, owner.id, .shrink = SHRINK_ALL};
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = lock_slices(&account);
    if (!croft_records_transact(call->host, CROFT_COMMIT_DURABLE, shrink, &account, error))
        return NULL;

    CroftAmounts kept = get_least(&account);
    return croft_amounts_describe(&kept);
}

typedef struct {
    CroftHost *host;
    CroftSlice **slices;
} Question;

/* A host that does not answer keeps its slice, since its sandboxes may be running. */
static gboolean ask(guint index, gpointer data, GError **error)
{
    const Question *question = data;
    CroftSlice *slice = question->slices[index];
    CroftRemoteRequest request = {
        CROFT_SLICES_YIELD, g_variant_new_parsed("{'owner': <%s>}", slice->owner), ASK_TIMEOUT};
    g_autoptr(GVariant) kept = croft_remote_call(question->host, slice->host, &request, NULL);

    slice->kept = kept != NULL ? croft_amounts_parse(kept) : slice->held;
    return TRUE;
}

static void shuffle_others(GPtrArray *slices, const char *own)
{
    for (guint i = slices->len; i-- > 0;) {
        if (g_str_equal(((const CroftSlice *)slices->pdata[i])->host, own))
            g_ptr_array_remove_index_fast(slices, i);
    }
    for (guint i = slices->len; i > 1; i--) {
        guint other = g_random_int_range(0, (gint32)i);
        gpointer slice = slices->pdata[other];

        slices->pdata[other] = slices->pdata[i - 1];
        slices->pdata[i - 1] = slice;
    }
}

/* By how much the account's need, or its use, and the others' slices pass the limit. */
static gint64 get_shortfall(const Account *account, int quota, gboolean of_use)
{
    gint64 own = of_use ? get_used(account, quota) : account->need.of[quota];

    return own > 0 ? account->answer.others.of[quota] + own - (gint64)account->status.limit[quota]
                   : 0;
}

static gboolean is_short(const Account *account, gboolean of_use)
{
    for (int i = 0; i < CROFT_N_SLICED; i++) {
        if (get_shortfall(account, i, of_use) > 0)
            return TRUE;
    }
    return FALSE;
}

/*
 * Asks other hosts for their idle parts until there is enough, and works out what they then hold.
 * Without the lock, since they may be asking this host.
 */
static gboolean reclaim(Account *account, const char *name, gboolean of_use, GError **error)
{
    CroftHost *host = account->host;
    CroftEtcd *etcd = croft_cluster_get_etcd(host);
    g_autoptr(GPtrArray) slices = croft_ledger_list(etcd, name, CROFT_ETCD_CURRENT, error);
    CroftAmounts *others = &account->answer.others;

    if (slices == NULL)
        return FALSE;
    shuffle_others(slices, croft_cluster_get_name(host));
    *others = (CroftAmounts){0};
    for (guint i = 0; i < slices->len; i++) {
        for (int quota = 0; quota < CROFT_N_SLICED; quota++)
            others->of[quota] += ((const CroftSlice *)slices->pdata[i])->held.of[quota];
    }
    for (guint first = 0; first < slices->len && is_short(account, of_use);
         first += ASKED_AT_ONCE) {
        guint count = MIN(slices->len - first, ASKED_AT_ONCE);
        Question question = {host, (CroftSlice **)slices->pdata + first};
        g_autoptr(GPtrArray) changed = g_ptr_array_new();

        if (!croft_parallel(count, count, ask, &question, error))
            return FALSE;
        for (guint i = 0; i < count; i++) {
            CroftSlice *slice = question.slices[i];

            for (int quota = 0; quota < CROFT_N_SLICED; quota++)
                others->of[quota] += slice->kept.of[quota] - slice->held.of[quota];
            if (memcmp(&slice->kept, &slice->held, sizeof slice->kept) != 0)
                g_ptr_array_add(changed, slice);
        }
        if (changed->len > 0 && !croft_ledger_reduce(etcd, changed, error))
            return FALSE;
    }
    return TRUE;
}

/* With the lock. Another thread may have got enough while this one waited for it. */
static gboolean cover(Account *account, const char *name, GError **error)
{
    if (!read_account(account, error))
        return FALSE;
    account->answer.is_granted = TRUE;
    for (int i = 0; i < CROFT_N_SLICED; i++) {
        if (account->need.of[i] > account->slices[i].amount)
            return take(account, name, error);
    }
    return TRUE;
}

gboolean croft_slices_grow(CroftHost *host, gint64 owner, const CroftAmounts *need,
                           CroftAmounts *others, CroftTransactionFunc func, gpointer data,
                           GError **error)
{
    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner, error);
    Account account = {host, owner, count_hosts(host), .need = *need};

    if (record == NULL)
        return FALSE;
    *others = (CroftAmounts){0};
    for (int round = 1;; round++) {
        g_autoptr(CroftLock) lock = lock_slices(&account);

        if (!cover(&account, record->name, error))
            return FALSE;
        if (account.answer.is_granted)
            return func(data, error);
        g_clear_pointer(&lock, croft_lock_release);
        if (round < ROUNDS_MAX && !reclaim(&account, record->name, FALSE, error))
            return FALSE;
        if (is_short(&account, FALSE)) {
            *others = account.answer.others;
            return func(data, error);
        }
    }
}

static gboolean is_settled(const Account *account)
{
    for (int i = 0; i < CROFT_N_SLICED; i++) {
        gint64 idle = account->slices[i].held - get_used(account, i);

        if (idle < 0 || idle > get_idle_max(account, i))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_slices_settle(CroftHost *host, gint64 owner, GError **error)
{
    Account account = {host, owner, count_hosts(host), SHRINK_EXCESS};
    g_autoptr(CroftLock) lock = lock_slices(&account);

    if (!read_account(&account, error))
        return FALSE;
    if (is_settled(&account))
        return TRUE;

    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner, error);
    if (record == NULL || !take(&account, record->name, error))
        return FALSE;
    g_clear_pointer(&lock, croft_lock_release);
    /* What came without admission, as with a join, leaves less for the others than they hold. */
    return !is_short(&account, TRUE) || reclaim(&account, record->name, TRUE, error);
}
