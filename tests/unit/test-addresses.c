/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A host's addresses in a cluster, beside a second host that is only modelled. etcd is a table in
 * memory, whose transactions can fail, or take effect after their caller has given up.
 */
#include "common/json.h"
#include "common/network.h"
#include "machine/cluster/addresses.h"
#include "machine/cluster/directory.h"
#include "machine/node/address.h"
#include "support/records.h"

#define SANDBOXES_MAX 1200

typedef struct {
    char *value;
    gint64 revision;
} Pair;

typedef struct {
    char id[21];
    gint64 index; /* 0 if there is no such sandbox */
    gboolean is_here;
} Sandbox;

static GTree *pairs;
static gint64 revision;
static GVariant *late;
static double fault_rate;
static guint requests;
static GRand *dice;

static const char *name;
static gboolean is_member;
static GPtrArray *machines;
static CroftJobFunc deferred;
static Sandbox sandboxes[SANDBOXES_MAX];

static char *decode(GVariant *object, const char *member)
{
    const char *text = croft_vardict_text(object, member);
    gsize length = 0;
    g_autofree guchar *bytes = text != NULL ? g_base64_decode(text, &length) : NULL;

    return g_strndup((char *)bytes, length);
}

static char *answer_range(GVariant *request)
{
    g_autofree char *first = decode(request, "key"), *end = decode(request, "range_end");
    GString *json = g_string_new("{\"kvs\": [");

    for (GTreeNode *node = g_tree_lower_bound(pairs, first); node; node = g_tree_node_next(node)) {
        const char *key = g_tree_node_key(node);
        const Pair *pair = g_tree_node_value(node);
        g_autofree char *encoded = g_base64_encode((const guchar *)key, strlen(key));

        if (end != NULL ? strcmp(key, end) >= 0 : !g_str_equal(key, first))
            break;
        g_string_append_printf(
            json, "%s{\"key\": \"%s\", \"value\": \"%s\", \"mod_revision\": \"%d\"}",
            json->str[json->len - 1] == '[' ? "" : ",", encoded, pair->value, (int)pair->revision);
    }
    return g_string_free(g_string_append(json, "]}"), FALSE);
}

static gboolean apply(GVariant *txn)
{
    g_autoptr(GVariantIter) conditions = NULL, changes = NULL;
    gboolean holds = TRUE;
    GVariant *each;

    g_variant_lookup(txn, "compare", "av", &conditions);
    g_variant_lookup(txn, "success", "av", &changes);
    g_assert_cmpuint(g_variant_iter_n_children(conditions), <=, CROFT_ETCD_OPERATIONS_MAX);
    g_assert_cmpuint(g_variant_iter_n_children(changes), <=, CROFT_ETCD_OPERATIONS_MAX);
    while (g_variant_iter_loop(conditions, "v", &each)) {
        g_autofree char *key = decode(each, "key");
        const Pair *pair = g_tree_lookup(pairs, key);

        holds &= (pair != NULL ? pair->revision : 0) == croft_vardict_number(each, "mod_revision");
    }
    revision++;
    while (holds && g_variant_iter_loop(changes, "v", &each)) {
        g_autoptr(GVariant) put = g_variant_lookup_value(each, "request_put", NULL);
        g_autoptr(GVariant) removal = g_variant_lookup_value(each, "request_delete_range", NULL);
        g_autofree char *key = decode(put != NULL ? put : removal, "key");
        Pair pair = {put != NULL ? (char *)g_intern_string(croft_vardict_text(put, "value")) : NULL,
                     revision};

        if (put != NULL)
            g_tree_replace(pairs, g_strdup(key), g_memdup2(&pair, sizeof pair));
        else
            g_tree_remove(pairs, key);
    }
    return holds;
}

static char *answer(CroftEtcd *etcd, const char *path, const char *json, GError **error)
{
    g_autoptr(GVariant) request = croft_json_parse(json, strlen(json), G_MAXUINT, NULL);
    gboolean is_txn = g_str_equal(path, "kv/txn");

    requests++;
    if (g_rand_double(dice) < fault_rate) {
        if (is_txn && late == NULL)
            late = g_steal_pointer(&request);
        croft_fail(error, CROFT_ERROR_INTERRUPTED, "etcd did not answer");
        return NULL;
    }
    if (!is_txn)
        return answer_range(request);

    gboolean holds = apply(request);
    return g_strdup_printf("{\"succeeded\": %s, \"header\": {\"revision\": \"%d\"}}",
                           holds ? "true" : "false", (int)revision);
}

/* The linker puts these in place of the service's. */
#define WRAP(function) extern typeof(function) __wrap_##function
WRAP(croft_cluster_is_member);
WRAP(croft_cluster_get_name);
WRAP(croft_cluster_get_etcd);
WRAP(croft_cluster_check_quorum);
WRAP(croft_directory_get);
WRAP(croft_machines_list);
WRAP(croft_host_defer);

gboolean __wrap_croft_cluster_is_member(CroftHost *host)
{
    return is_member;
}

const char *__wrap_croft_cluster_get_name(CroftHost *host)
{
    return name;
}

CroftEtcd *__wrap_croft_cluster_get_etcd(CroftHost *host)
{
    static CroftEtcd etcd = {answer};

    return &etcd;
}

gboolean __wrap_croft_cluster_check_quorum(CroftHost *host, GError **error)
{
    return TRUE;
}

CroftHome *__wrap_croft_directory_get(CroftHost *host, const char *id, CroftEtcdRead read,
                                      GError **error)
{
    if (sandboxes[g_ascii_strtoull(id, NULL, 10)].index != 0)
        return g_new0(CroftHome, 1);
    croft_fail(error, CROFT_ERROR_NOT_FOUND, "There is no such sandbox");
    return NULL;
}

GPtrArray *__wrap_croft_machines_list(CroftHost *host)
{
    return g_ptr_array_ref(machines);
}

void __wrap_croft_host_defer(CroftHost *host, CroftJobFunc func, const char *id)
{
    deferred = func;
}

static void run_deferred(void)
{
    CroftJobFunc func = deferred;

    deferred = NULL;
    if (func != NULL)
        func(&test_host, NULL);
}

static int compare_keys(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

static void set_up(void)
{
    records_up();
    pairs = g_tree_new_full(compare_keys, NULL, g_free, g_free);
    machines = g_ptr_array_new_with_free_func(g_free);
    dice = croft_test_rand_new();
    name = "here";
    is_member = TRUE;
    ck_assert(croft_range_parse("10.0.0.0/22", &test_host.settings.subnet, NULL));
}

static void record(int number, gint64 index)
{
    records_add_sandbox(&test_ann, number, "stopped");
    records_write("UPDATE sandboxes SET place = %d WHERE id = '%020d'", (int)index, number);
}

static void drop_record(const Sandbox *sandbox)
{
    if (sandbox->is_here)
        records_write("DELETE FROM sandboxes WHERE id = '%s'", sandbox->id);
}

static void add(int number, gint64 index, gboolean is_here)
{
    g_assert_true(index >= CROFT_INDEX_FIRST &&
                  index <= croft_network_last_index(&test_host.settings));
    for (int i = 0; i < SANDBOXES_MAX; i++)
        g_assert_cmpint(sandboxes[i].index, !=, index);
    sandboxes[number] = (Sandbox){.index = index, .is_here = is_here};
    g_snprintf(sandboxes[number].id, sizeof sandboxes[number].id, "%020d", number);
    if (is_here)
        record(number, index);
}

static void delete_sandbox(int number)
{
    drop_record(&sandboxes[number]);
    sandboxes[number] = (Sandbox){0};
}

static void start_machine(void)
{
    CroftMachine *machine = g_new0(CroftMachine, 1);

    machine->host = &test_host;
    machine->id = (char *)"test";
    g_ptr_array_add(machines, machine);
    croft_address_reserve(machine);
}

/* On the machine that has waited longest, as in a pool. */
static gboolean create_here(int number, GError **error)
{
    if (machines->len == 0)
        start_machine();

    gint64 index = croft_address_claim(machines->pdata[0], error);
    if (index != 0)
        add(number, index, TRUE);
    g_ptr_array_remove_index(machines, 0);
    return index != 0;
}

/* The other host takes a block, gives out its first free address, and perhaps lets it go again. */
static void create_there(int number, gint64 block_number, gboolean lets_go)
{
    g_autoptr(GPtrArray) theirs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) blocks = NULL;
    guint64 used;

    name = "there";
    blocks = croft_blocks_list(&test_host, NULL);

    CroftBlock *block = blocks != NULL ? &g_array_index(blocks, CroftBlock, block_number) : NULL;
    if (block != NULL && (block->is_ours || block->revision == 0) &&
        croft_block_take(&test_host, block, TRUE, &used, NULL)) {
        for (int i = 0; i < SANDBOXES_MAX; i++) {
            if (!sandboxes[i].is_here && sandboxes[i].index / CROFT_BLOCK_SIZE == block_number)
                used |= G_GUINT64_CONSTANT(1) << sandboxes[i].index % CROFT_BLOCK_SIZE;
        }
        for (int bit = CROFT_INDEX_FIRST; sandboxes[number].index == 0 && bit < 60; bit++) {
            if ((used >> bit & 1) == 0)
                add(number, block_number * CROFT_BLOCK_SIZE + bit, FALSE);
        }
        for (int i = 0; i < SANDBOXES_MAX; i++) {
            CroftAddressRecord each = {sandboxes[i].id, sandboxes[i].index};

            if (each.index != 0 && !sandboxes[i].is_here)
                g_ptr_array_add(theirs, g_memdup2(&each, sizeof each));
        }
        block->revision = revision;
        if (lets_go && !croft_block_release(&test_host, block, theirs, NULL))
            g_assert_cmpfloat(fault_rate, >, 0);
    }
    name = "here";
}

static void move(int number)
{
    Sandbox *sandbox = &sandboxes[number];

    if (!croft_addresses_pin(&test_host, sandbox->id, sandbox->index, NULL))
        return;
    drop_record(sandbox);
    sandbox->is_here = !sandbox->is_here;
    if (sandbox->is_here)
        record(number, sandbox->index);
}

/* As in a leave that fails. */
static void give_blocks_back(void)
{
    g_autoptr(GError) error = NULL;

    g_assert_true(croft_address_leave(&test_host, &error) ||
                  error->code == CROFT_ERROR_INTERRUPTED);
    croft_address_join();
}

static void apply_late(void)
{
    g_autoptr(GVariant) txn = g_steal_pointer(&late);

    apply(txn);
}

static guint count_blocks(void)
{
    g_autoptr(GArray) blocks = croft_blocks_list(&test_host, NULL);
    guint count = 0;

    for (guint i = 0; i < blocks->len; i++)
        count += g_array_index(blocks, CroftBlock, i).is_ours;
    return count;
}

START_TEST(no_address_is_given_twice_under_moves_and_faults)
{
    guint created = 0;
    int number = 0;

    fault_rate = 0.1;
    ck_assert(croft_range_parse("10.0.0.0/24", &test_host.settings.subnet, NULL));
    while (number < SANDBOXES_MAX) {
        int choice = g_rand_int_range(dice, 0, 40),
            some = g_rand_int_range(dice, number - 60, number);

        if (choice < 8)
            created += create_here(number++, NULL);
        else if (choice < 10)
            create_there(number++, g_rand_int_range(dice, 0, 4), choice == 8);
        else if (choice < 12)
            start_machine();
        else if (choice < 22 && some >= 0 && sandboxes[some].index != 0)
            move(some);
        else if (choice >= 22 && choice < 30)
            run_deferred();
        else if (choice == 30)
            give_blocks_back();
        else if (choice == 31 && late != NULL)
            apply_late();
        if (number >= 100 && sandboxes[number - 100].index != 0)
            delete_sandbox(number - 100);
    }
    ck_assert_uint_gt(created, 256);
}
END_TEST

START_TEST(a_ready_machine_needs_no_request_and_every_address_can_be_had)
{
    g_autoptr(GError) error = NULL;
    int count = 1024 - 4;

    for (int i = 0; i < count; i++) {
        start_machine();
        requests = 0;
        g_assert_true(create_here(i, NULL) && requests == 0);
        run_deferred();
    }
    ck_assert(!create_here(count, &error));
    croft_assert_error(error, CROFT_ERROR_CAPACITY_EXCEEDED, "Subnet");

    gint64 index = sandboxes[7].index;
    move(7);
    ck_assert(!create_here(count, NULL));
    delete_sandbox(7);
    ck_assert(create_here(count, NULL) && sandboxes[count].index == index);
}
END_TEST

START_TEST(blocks_come_back_but_for_the_addresses_in_use)
{
    for (int i = 0; i < 900; i++)
        g_assert_true(create_here(i, NULL));
    for (int i = 0; i < 900; i++) {
        if (i % 10 != 0)
            delete_sandbox(i);
    }
    ck_assert(croft_address_release_spare(&test_host, NULL));
    ck_assert_uint_le(count_blocks(), 6);
    for (int i = 0; i < 160; i++)
        create_there(900 + i, i % 16, FALSE);

    ck_assert(croft_blocks_forget(&test_host, "here", NULL));
    ck_assert_uint_eq(count_blocks(), 0);
    name = "there";
    ck_assert_uint_ge(count_blocks(), 10);
}
END_TEST

START_TEST(a_join_keeps_the_addresses_that_are_free)
{
    g_autoptr(GPtrArray) clashes = g_ptr_array_new_with_free_func(g_free);

    create_there(0, 1, FALSE);
    create_there(1, 2, TRUE);
    record(2, 1 * CROFT_BLOCK_SIZE + 9);
    record(3, sandboxes[1].index);
    add(4, sandboxes[1].index + 1, TRUE);
    is_member = FALSE;
    start_machine();
    is_member = TRUE;

    g_autoptr(GPtrArray) records = croft_records_list_addresses(&test_host, NULL);
    for (int repeat = 0; repeat < 2; repeat++) {
        g_ptr_array_set_size(clashes, 0);
        ck_assert(croft_addresses_import(&test_host, records, clashes, NULL));
        ck_assert_uint_eq(clashes->len, 2);
        ck_assert(g_str_has_suffix(clashes->pdata[0], "2") &&
                  g_str_has_suffix(clashes->pdata[1], "3"));
    }
    create_there(5, 2, FALSE);
    ck_assert_int_eq(sandboxes[5].index, sandboxes[4].index + 1);

    /* A machine from before the join has an address that the cluster never gave. */
    CroftMachine *old = machines->pdata[0];
    old->fresh_address = sandboxes[0].index;
    old->has_fresh = TRUE;
    ck_assert_int_gt(croft_address_claim(old, NULL), 0);
    ck_assert(!old->has_fresh && old->fresh_address / CROFT_BLOCK_SIZE != 1);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, records_down, no_address_is_given_twice_under_moves_and_faults,
                             a_ready_machine_needs_no_request_and_every_address_can_be_had,
                             blocks_come_back_but_for_the_addresses_in_use,
                             a_join_keeps_the_addresses_that_are_free)
