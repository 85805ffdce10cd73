/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pages of sandboxes and of events, against a plain model; and the released records. */
#include "machine/account/events.h"
#include "machine/account/history.h"
#include "machine/account/quota.h"
#include "machine/records/listing.h"
#include "machine/records/pairs.h"
#include "machine/records/sandboxes.h"
#include "support/records.h"

#define SANDBOXES 60
#define ROUNDS 400

/* A label's value is a digit, or -1 where it is absent. */
typedef struct {
    gboolean exists;
    const CroftOwner *owner;
    int state;
    int labels[2];
} Model;

static const char *const label_names[] = {"team", "example.org/onlyr:0"};

static GVariant *make_labels(const int *values)
{
    GVariantBuilder labels = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    for (int i = 0; i < 2; i++) {
        if (values[i] >= 0)
            g_variant_builder_add(&labels, "{ss}", label_names[i], (char[]){'0' + values[i], 0});
    }
    return g_variant_ref_sink(g_variant_builder_end(&labels));
}

static void change(GRand *rand, Model *model, int number)
{
    g_autofree char *id = g_strdup_printf("%020d", number);
    int values[] = {g_rand_int_range(rand, -1, 2), g_rand_int_range(rand, -1, 2)};
    g_autoptr(GVariant) labels = make_labels(values);

    if (model->exists && g_rand_int_range(rand, 0, 4) == 0) {
        records_write("DELETE FROM sandboxes WHERE id = '%s'", id);
        model->exists = FALSE;
        return;
    }
    if (!model->exists) {
        *model = (Model){TRUE, number % 4 ? &test_ann : &test_ben, 0, {-1, -1}};
        records_add_sandbox(model->owner, number, "starting");
    }
    model->state = g_rand_int_range(rand, 0, CROFT_N_STATES);
    records_set_state(number, croft_state_name(model->state));
    if (g_rand_boolean(rand)) {
        ck_assert(croft_pairs_clear(&test_host, id, CROFT_LABELS, NULL));
        model->labels[0] = model->labels[1] = -1;
    }
    ck_assert(croft_pairs_add(&test_host, id, CROFT_LABELS, labels, NULL));
    for (int i = 0; i < 2; i++)
        model->labels[i] = values[i] >= 0 ? values[i] : model->labels[i];
}

static GVariant *describe(const CroftListing *listing, GPtrArray *sandboxes)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (guint i = 0; i < sandboxes->len; i++) {
        const CroftSandbox *sandbox = sandboxes->pdata[i];

        croft_listing_add(&list, listing, g_variant_new_parsed("{'name': <%s>}", sandbox->name),
                          sandbox->created_at, sandbox->id);
    }
    return g_variant_ref_sink(g_variant_builder_end(&list));
}

static char *read_pages(CroftListing listing)
{
    GString *names = g_string_new(NULL);
    g_autofree char *cursor = NULL;

    for (gsize count = listing.limit; count == (gsize)listing.limit;) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) sandboxes = croft_listing_get_sandboxes(&test_host, &listing, &error);

        croft_assert_ok(sandboxes, error);
        g_autoptr(GVariant) page = describe(&listing, sandboxes);
        count = g_variant_n_children(page);
        for (gsize i = 0; i < count; i++) {
            g_autoptr(GVariant) entry = g_variant_get_child_value(page, i);

            g_string_append(names, croft_vardict_text(entry, "name"));
            g_free(cursor);
            listing.cursor = cursor = g_strdup(croft_vardict_text(entry, "cursor"));
        }
    }
    return g_string_free(names, FALSE);
}

/* As another host judges them while this one is down. */
static char *filter_all(CroftListing listing)
{
    GString *names = g_string_new(NULL);
    g_autoptr(GPtrArray) sandboxes = croft_listing_get_sandboxes(
        &test_host, &(CroftListing){listing.owner, .newest_first = listing.newest_first}, NULL);

    for (guint i = 0; i < sandboxes->len; i++) {
        const CroftSandbox *sandbox = sandboxes->pdata[i];
        g_autoptr(GVariant) labels = croft_pairs_get(&test_host, sandbox->id, CROFT_LABELS, NULL);
        g_autoptr(GVariant) entry = g_variant_ref_sink(
            g_variant_new_parsed("{'id': <%s>, 'state': <%s>, 'labels': %v}", sandbox->id,
                                 croft_state_name(sandbox->state), labels));
        g_autofree char *cursor =
            g_strdup_printf("%" G_GINT64_FORMAT "-%s", sandbox->created_at, sandbox->id);

        if (croft_listing_wants(&listing, entry, sandbox->created_at))
            g_string_append(names, sandbox->name);
        listing.cursor = cursor;
        ck_assert(!croft_listing_wants(&listing, entry, sandbox->created_at));
        listing.cursor = NULL;
    }
    return g_string_free(names, FALSE);
}

START_TEST(pages_add_up_to_what_matches)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    Model models[SANDBOXES] = {0};

    for (int round = 0; round < ROUNDS; round++) {
        int changed = g_rand_int_range(rand, 0, SANDBOXES), only = g_rand_int_range(rand, -300, 60);
        int wanted[] = {g_rand_int_range(rand, -2, 2), g_rand_int_range(rand, -2, 2)};
        int states = g_rand_boolean(rand) ? 0 : g_rand_int_range(rand, 1, 1 << CROFT_N_STATES);
        g_autoptr(GString) words = g_string_new(NULL), expected = g_string_new(NULL);
        CroftOwner owner = test_ann;

        change(rand, &models[changed], changed);
        for (int state = 0; state < CROFT_N_STATES; state++) {
            if (states & 1 << state)
                g_string_append_printf(words, "%s%s", words->len ? "," : "",
                                       croft_state_name(state));
        }
        if (only >= 0)
            g_snprintf(owner.sandbox, sizeof owner.sandbox, "%020d", only);

        g_autoptr(GVariant) labels = make_labels(wanted);
        g_autoptr(GVariant) given = g_variant_ref_sink(g_variant_new_string(words->str));
        CroftListing listing = {
            round % 7 ? &owner : NULL, labels, given, NULL, g_rand_int_range(rand, 1, 9),
            g_rand_boolean(rand)};
        for (int i = 0; i < SANDBOXES; i++) {
            int number = listing.newest_first ? SANDBOXES - 1 - i : i;
            const Model *model = &models[number];

            if (model->exists && (states == 0 || states & 1 << model->state) &&
                (listing.owner == NULL ||
                 (model->owner == &test_ann && (only < 0 || only == number))) &&
                (wanted[0] < 0 || wanted[0] == model->labels[0]) &&
                (wanted[1] < 0 || wanted[1] == model->labels[1]))
                g_string_append_printf(expected, "s%d", number);
        }

        g_autofree char *found = read_pages(listing), *filtered = filter_all(listing);
        ck_assert_str_eq(found, expected->str);
        ck_assert_str_eq(filtered, expected->str);
    }
    ck_assert(records_read("SELECT count(*) FROM labelled") ==
              records_read("SELECT count(*) FROM pairs"));
    ck_assert(records_read("SELECT sum(disks) FROM accounts") ==
              records_read("SELECT sum(disk) FROM sandboxes"));
}
END_TEST

START_TEST(bad_cursors_and_states_are_named)
{
    static const char *const cursors[] = {"",      "x", "12", "12-", "-1-aaaaaaaaaaaaaaaaaaaa",
                                          "1-' OR"};
    g_autoptr(GVariant) states = g_variant_ref_sink(g_variant_new_string("running,asleep"));
    g_autoptr(GError) error = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(cursors); i++) {
        CroftListing listing = {&test_ann, .cursor = cursors[i]};

        ck_assert_ptr_null(croft_listing_get_snapshots(&test_host, &listing, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "cursor");
    }
    ck_assert_ptr_null(croft_listing_get_sandboxes(
        &test_host, &(CroftListing){&test_ann, .states = states}, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "asleep");
}
END_TEST

/* Appends each event's name and type, and moves @query on. Returns whether there is more. */
static gboolean follow(CroftEventsQuery *query, GString *seen)
{
    g_autoptr(GError) error = NULL;
    GVariant *floating = croft_events_list(&test_host, query, &error);

    croft_assert_ok(floating, error);

    g_autoptr(GVariant) page = g_variant_ref_sink(floating);
    g_autoptr(GVariant) events = g_variant_lookup_value(page, "events", NULL);
    for (gsize i = 0; i < g_variant_n_children(events); i++) {
        g_autoptr(GVariant) event = g_variant_get_child_value(events, i);
        const char *name = croft_vardict_text(event, "name");

        g_string_append_printf(seen, "%s:%s ", name != NULL ? name : "",
                               croft_vardict_text(event, "type"));
    }
    query->after = croft_vardict_number(page, "last");
    return croft_vardict_text(page, "next") != NULL;
}

START_TEST(a_follower_sees_each_change_once)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GString) expected = g_string_new(NULL), seen = g_string_new(NULL);
    CroftEventsQuery query = {&test_ann, .limit = 3};
    int states[] = {CROFT_STARTING, CROFT_STARTING};

    records_add_sandbox(&test_ann, 0, "starting");
    records_add_sandbox(&test_ben, 1, "starting");
    g_string_append(expected, "s0:sandbox.created ");
    for (int round = 0; round < ROUNDS; round++) {
        int number = g_rand_int_range(rand, 0, 2),
            state = g_rand_int_range(rand, 0, CROFT_N_STATES);

        records_set_state(number, croft_state_name(state));
        if (number == 0 && state != states[0])
            g_string_append_printf(expected, "s0:sandbox.%s ", croft_state_name(state));
        states[number] = state;
        if (g_rand_int_range(rand, 0, 8) == 0)
            follow(&query, seen);
    }
    records_write("DELETE FROM sandboxes");
    g_string_append(expected, "s0:sandbox.deleted ");
    while (follow(&query, seen))
        continue;
    ck_assert(g_str_equal(seen->str, expected->str));
}
END_TEST

static void assert_events(CroftEventsQuery query, const char *expected)
{
    g_autoptr(GString) seen = g_string_new(NULL);

    follow(&query, seen);
    ck_assert_str_eq(seen->str, expected);
}

START_TEST(events_are_narrowed_and_their_expiry_is_told)
{
    CroftOwner restricted = {test_ann.id, FALSE, "00000000000000000002"};
    g_autoptr(GError) error = NULL;

    for (int number = 1; number <= 3; number++)
        records_add_sandbox(&test_ann, number, "stopped");
    records_write("DELETE FROM sandboxes WHERE name = 's1'");
    assert_events((CroftEventsQuery){&test_ann, .sandbox = "s1", .limit = 9},
                  "s1:sandbox.created s1:sandbox.deleted ");
    assert_events((CroftEventsQuery){&test_ann, .limit = 2, .newest = TRUE},
                  "s3:sandbox.created s1:sandbox.deleted ");
    assert_events((CroftEventsQuery){&restricted, .limit = 9}, "s2:sandbox.created ");
    assert_events((CroftEventsQuery){&test_ben, .limit = 9}, "");
    ck_assert_ptr_null(
        croft_events_list(&test_host, &(CroftEventsQuery){&restricted, .sandbox = "s3"}, &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "no sandbox");
    ck_assert_ptr_null(croft_events_list(
        &test_host, &(CroftEventsQuery){&test_ben, .sandbox = restricted.sandbox}, &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "no sandbox");

    records_write("UPDATE events SET time = 1 WHERE id <= 2");
    croft_assert_ok(croft_events_prune(&test_host, 100, &error), error);
    assert_events((CroftEventsQuery){&test_ann, .after = 1, .limit = 2},
                  ":events.expired s3:sandbox.created ");
    assert_events((CroftEventsQuery){&test_ann, .after = 2, .limit = 1}, "s3:sandbox.created ");
    assert_events((CroftEventsQuery){&test_ben, .after = 1, .limit = 9}, "");
}
END_TEST

START_TEST(released_records_open_whole)
{
    g_autoptr(GVariant) labels = make_labels((int[]){1, -1});
    g_autoptr(GError) error = NULL;
    CroftQuotaStatus status;

    records_make_version(4);
    records_add_sandbox(&test_ann, 1, "running");
    records_add_sandbox(&test_ann, 2, "stopped");
    records_write("INSERT INTO snapshots (id, owner, name, image, cpus, memory, disk, isolated,"
                  " no_env, created_at, disk_item, disk_used)"
                  " VALUES ('%020d', 1, 'kept', 'base', 1, 1, 1, 0, 0, 5, 'item', 4096)",
                  3);
    records_write("INSERT INTO pairs VALUES ('%020d', 'label', 'team', '1'),"
                  " ('%020d', 'label', 'team', '1'), ('%020d', 'variable', 'team', '1')",
                  2, 3, 1);
    records_write("INSERT INTO history (owner, sandbox, name, time, action)"
                  " VALUES (1, '%020d', 's1', unixepoch() * 1000000, 'create')",
                  1);
    records_upgrade();

    g_autofree char *all = read_pages((CroftListing){&test_ann, .limit = 1});
    g_autofree char *labelled = read_pages((CroftListing){&test_ann, labels, .limit = 1});
    g_autoptr(GPtrArray) snapshots =
        croft_listing_get_snapshots(&test_host, &(CroftListing){&test_ann, labels}, NULL);
    g_autoptr(GVariant) history =
        g_variant_ref_sink(croft_history_get(&test_host, &test_ann, "s1", 9, 9, TRUE, NULL));
    ck_assert_str_eq(all, "s1s2");
    ck_assert_str_eq(labelled, "s2");
    ck_assert_uint_eq(snapshots->len, 1);
    ck_assert_uint_eq(g_variant_n_children(history), 1);
    croft_assert_ok(croft_quota_read(&test_host, test_ann.id, &status, &error), error);
    ck_assert(status.used[CROFT_QUOTA_RUNNING] == 1);
    ck_assert(status.used[CROFT_QUOTA_STORAGE] == 20 * CROFT_GIB + 4096);
    ck_assert(records_read("SELECT count(*) FROM spans WHERE ended_at IS NULL") == 1);
    ck_assert(records_read("SELECT integrity_check = 'ok' FROM pragma_integrity_check") == 1);
    ck_assert(records_read("SELECT count(*) FROM pragma_foreign_key_check") == 0);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down, pages_add_up_to_what_matches,
                             bad_cursors_and_states_are_named, a_follower_sees_each_change_once,
                             events_are_narrowed_and_their_expiry_is_told,
                             released_records_open_whole)
