/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Hosts that share an owner's limits, with real records, an etcd in memory, and faults. */
#include "machine/account/quota.h"
#include "machine/account/slices.h"
#include "machine/base/queue.h"
#include "machine/cluster/cluster-private.h"
#include "machine/records/schema.h"
#include "support/memory-etcd.h"
#include "support/records.h"

#define HOSTS 3
#define STEPS 300
#define LIMIT 24

typedef struct {
    CroftHost host;
    CroftCluster cluster;
    CroftMembership membership;
    gboolean is_down, is_busy;
} Member;

static Member members[HOSTS] = {
    {.membership = {"one"}}, {.membership = {"two"}}, {.membership = {"three"}}};
static GRand *rand_source;
static int last_number;

/* The linker puts these four in the place of the functions that need croft-clusterd. */
CroftEtcd *__wrap_croft_cluster_get_etcd(CroftHost *host);
gboolean __wrap_croft_cluster_check_quorum(CroftHost *host, GError **error);
GPtrArray *__wrap_croft_cluster_list_hosts(CroftHost *host);
GVariant *__wrap_croft_remote_call(CroftHost *host, const char *target,
                                   const CroftRemoteRequest *request, GError **error);

CroftEtcd *__wrap_croft_cluster_get_etcd(CroftHost *host)
{
    return &memory_etcd.etcd;
}

gboolean __wrap_croft_cluster_check_quorum(CroftHost *host, GError **error)
{
    return TRUE;
}

GPtrArray *__wrap_croft_cluster_list_hosts(CroftHost *host)
{
    GPtrArray *hosts = g_ptr_array_new();

    g_ptr_array_set_size(hosts, HOSTS);
    return hosts;
}

GVariant *__wrap_croft_remote_call(CroftHost *host, const char *target,
                                   const CroftRemoteRequest *request, GError **error)
{
    g_autoptr(GVariant) arguments = g_variant_ref_sink(request->arguments);

    for (Member *member = members; member < members + HOSTS; member++) {
        if (g_str_equal(member->membership.name, target) && !member->is_down && !member->is_busy)
            return g_variant_ref_sink(
                croft_slices_handle_yield(&(CroftRemoteCall){&member->host, "", arguments}, error));
    }
    croft_fail(error, CROFT_ERROR_UNAVAILABLE, "no answer");
    return NULL;
}

static CroftHost *use(Member *member)
{
    test_host.records = member->host.records;
    return &member->host;
}

static void set_limit(const char *column, int limit)
{
    for (int i = 0; i < HOSTS; i++) {
        use(&members[i]);
        records_write("UPDATE accounts SET %s = %d", column, limit);
    }
}

static void setup(void)
{
    records_up();
    memory_etcd_up();
    rand_source = croft_test_rand_new();
    for (Member *member = members; member < members + HOSTS; member++) {
        records_make_version(CROFT_RECORDS_FIRST_VERSION - 1 +
                             g_strv_length((char **)croft_records_migrations));
        member->cluster.membership = &member->membership;
        member->cluster.has_name = TRUE;
        member->host = test_host;
        member->host.queues = croft_queues_new();
        member->host.cluster = &member->cluster;
        member->is_down = FALSE;
        test_host.records = NULL;
        croft_cluster_set_member(&member->host, TRUE);
    }
    set_limit("max_running", LIMIT);
    set_limit("max_starts", -1);
}

static void teardown(void)
{
    for (int i = 0; i < HOSTS; i++) {
        croft_database_close(members[i].host.records);
        croft_queues_free(members[i].host.queues);
    }
    test_host.records = NULL;
    g_rand_free(rand_source);
    memory_etcd_down();
    records_down();
}

static int count_on(Member *member)
{
    use(member);
    return (int)records_read("SELECT count(*) FROM sandboxes");
}

static int count_all(void)
{
    int count = 0;

    for (int i = 0; i < HOSTS; i++)
        count += count_on(&members[i]);
    return count;
}

typedef struct {
    Member *member;
    guint count;
} Batch;

static gboolean record(gpointer data, GError **error)
{
    const Batch *batch = data;
    CroftHost *host = use(batch->member);

    for (guint i = 0; i < batch->count; i++)
        records_add_sandbox(&test_ann, ++last_number, "running");
    return croft_quota_admit(host, test_ann.id, (CroftGrowth){batch->count, TRUE, TRUE, TRUE},
                             error);
}

static gboolean create(Member *member, guint count, GError **error)
{
    member->is_busy = TRUE;

    gboolean created = croft_quota_transact(&member->host, CROFT_COMMIT_LAZY, record,
                                            &(Batch){member, count}, error);
    member->is_busy = FALSE;
    return created;
}

static void delete_some(Member *member, int count)
{
    use(member);
    records_write("DELETE FROM sandboxes WHERE id IN (SELECT id FROM sandboxes LIMIT %d)", count);
}

static void settle(Member *member)
{
    member->is_busy = TRUE;
    croft_quota_settle(&member->host, test_ann.id);
    member->is_busy = FALSE;
}

static void move(Member *source, Member *target)
{
    use(target);
    records_add_sandbox(&test_ann, ++last_number, "running");
    settle(target);
    use(source);
    records_write("INSERT INTO transits SELECT min(id), '', '', 0 FROM sandboxes");
    records_write("DELETE FROM sandboxes WHERE id IN (SELECT sandbox FROM transits)");
}

static Member *choose(void)
{
    return &members[g_rand_int_range(rand_source, 0, HOSTS)];
}

/* A host may admit no more than etcd counts for it, and the sum is that of the slices. */
static void check_ledger(void)
{
    MemoryEtcd saved = memory_etcd;

    memory_etcd.fault_rate = 0;
    memory_etcd.before_request = NULL;

    g_autoptr(GPtrArray) slices =
        croft_ledger_list(&memory_etcd.etcd, "ann", CROFT_ETCD_CURRENT, NULL);
    g_autoptr(CroftEtcdEntry) sum =
        croft_etcd_get(&memory_etcd.etcd, "quotas/ann", CROFT_ETCD_CURRENT, NULL);
    gint64 all = 0;

    for (Member *member = members; member < members + HOSTS; member++) {
        gint64 held = 0;

        for (guint i = 0; i < slices->len; i++) {
            const CroftSlice *slice = slices->pdata[i];

            if (g_str_equal(slice->host, member->membership.name))
                held = slice->held.of[CROFT_QUOTA_RUNNING];
        }
        ck_assert_int_le(count_on(member), held);
        ck_assert_int_le(records_read("SELECT amount FROM slices WHERE quota = 0"), held);
        all += held;
    }
    ck_assert_int_eq(sum != NULL ? croft_vardict_number(sum->value, "running") : 0, all);
    memory_etcd = saved;
}

static void step_with_faults(void)
{
    Member *member = choose();
    int kind = g_rand_int_range(rand_source, 0, 20);

    if (member->is_busy)
        return;
    if (kind < 11)
        (void)create(member, g_rand_int_range(rand_source, 1, 4), NULL);
    else if (kind < 15)
        delete_some(member, g_rand_int_range(rand_source, 1, 7));
    else if (kind < 17)
        settle(member);
    else if (kind < 19)
        memory_etcd_deliver_late();
    else
        member->is_down = !member->is_down;
    ck_assert_int_le(count_all(), LIMIT);
    check_ledger();
}

/* Another host gets in between two requests of one. */
static void interleave(void)
{
    if (g_rand_int_range(rand_source, 0, 4) == 0)
        step_with_faults();
}

START_TEST(no_fault_or_race_passes_a_limit_or_loses_a_part_of_it)
{
    g_autoptr(GError) error = NULL;

    memory_etcd.fault_rate = 0.1;
    memory_etcd.before_request = interleave;
    for (int step = 0; step < STEPS; step++)
        step_with_faults();

    memory_etcd.fault_rate = 0;
    memory_etcd.before_request = NULL;
    for (int i = 0; i < HOSTS; i++)
        members[i].is_down = FALSE;
    while (create(&members[0], 1, &error))
        continue;
    croft_assert_error(error, CROFT_ERROR_LIMIT_REACHED, "25 sandboxes running");
    ck_assert_int_eq(count_all(), LIMIT);
}
END_TEST

START_TEST(a_create_is_refused_just_when_one_host_would_refuse_it)
{
    int limit = LIMIT;

    for (int step = 0; step < STEPS; step++) {
        Member *member = choose(), *other = choose();
        int kind = g_rand_int_range(rand_source, 0, 40);
        int count = g_rand_int_range(rand_source, 1, 5), before = count_all();

        if (kind < 22) {
            ck_assert_int_eq(create(member, count, NULL), limit < 0 || before + count <= limit);
        } else if (kind < 33) {
            delete_some(member, 2 * count);
        } else if (kind < 35) {
            settle(member);
        } else if (kind < 39 && member != other && count_on(member) > 0) {
            move(member, other);
        } else if (kind == 39) {
            set_limit("max_running", limit = count == 1 ? -1 : count * 10);
            for (int i = 0; i < HOSTS; i++)
                settle(&members[i]);
        }
    }
}
END_TEST

static void take_again_after_yielding(void)
{
    use(&members[0]);
    if (records_read("SELECT amount FROM slices WHERE quota = 0") > 0)
        return;
    memory_etcd.before_request = NULL;
    ck_assert(create(&members[0], 1, NULL));
}

START_TEST(what_a_host_yielded_and_then_took_again_stays_its_own)
{
    ck_assert(create(&members[0], 1, NULL));
    memory_etcd.before_request = take_again_after_yielding;
    ck_assert(!create(&members[1], LIMIT - 1, NULL));
    ck_assert_int_eq(count_all(), 2);
    check_ledger();
}
END_TEST

START_TEST(most_creates_take_no_transaction)
{
    set_limit("max_running", 50);
    set_limit("max_starts", 6000);
    for (int i = 0; i < 300; i++) {
        Member *member = &members[i % HOSTS];

        ck_assert(create(member, 1, NULL));
        if (count_on(member) > 5)
            delete_some(member, 1);
        settle(member);
    }
    ck_assert_uint_lt(memory_etcd.transactions, 10);
}
END_TEST

START_TEST(a_host_that_is_down_keeps_little_more_than_it_uses_until_it_is_forgotten)
{
    g_autoptr(GError) error = NULL;

    ck_assert(create(&members[0], 20, NULL));
    delete_some(&members[0], 16);
    settle(&members[0]);
    members[0].is_down = TRUE;
    while (create(&members[1], 1, NULL))
        continue;
    ck_assert_int_le(count_on(&members[1]), LIMIT - 4);
    ck_assert_int_ge(count_on(&members[1]), LIMIT - 4 - LIMIT / 8);

    croft_assert_ok(croft_ledger_forget(&memory_etcd.etcd, "one", &error), error);
    while (create(&members[1], 1, NULL))
        continue;
    ck_assert_int_eq(count_on(&members[1]), LIMIT);
}
END_TEST

START_TEST(starts_count_together_and_come_back)
{
    g_autoptr(GError) error = NULL;

    set_limit("max_starts", 10);
    ck_assert(create(&members[0], 6, NULL));
    ck_assert(create(&members[1], 4, NULL));
    ck_assert(!create(&members[2], 1, &error));
    croft_assert_error(error, CROFT_ERROR_RATE_LIMITED, "[Retry-After: 60]");
    use(&members[0]);
    records_write("UPDATE starts SET time = time - 61000000");
    ck_assert(create(&members[2], 6, NULL));
    ck_assert(!create(&members[0], 1, NULL));
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    setup, teardown, no_fault_or_race_passes_a_limit_or_loses_a_part_of_it,
    a_create_is_refused_just_when_one_host_would_refuse_it,
    what_a_host_yielded_and_then_took_again_stays_its_own, most_creates_take_no_transaction,
    a_host_that_is_down_keeps_little_more_than_it_uses_until_it_is_forgotten,
    starts_count_together_and_come_back)
