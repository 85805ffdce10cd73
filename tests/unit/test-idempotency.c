/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Idempotency keys: what counts as the same request, and what is kept. */
#include "machine/account/digest.h"
#include "machine/account/idempotency.h"
#include "support/records.h"

#define ROUNDS 300
#define FIRST "00000000000000000001"

static gboolean are_same(const char *a, const char *b)
{
    g_autofree char *first = croft_digest(g_variant_new_parsed(a, NULL));
    g_autofree char *second = croft_digest(g_variant_new_parsed(b, NULL));

    return g_str_equal(first, second);
}

START_TEST(a_digest_ignores_form_and_nothing_else)
{
    ck_assert(are_same("{'a': <1>, 'b': <{'x': 'y', 'z': ''}>}",
                       "{'b': <{'z': <''>, 'x': <'y'>}>, 'a': <1.0>}"));
    ck_assert(!are_same("['a', 'b']", "['b', 'a']"));
    ck_assert(!are_same("['ab', 'c']", "['a', 'bc']"));
    ck_assert(!are_same("{'a': 'b'}", "{'b': 'a'}"));
    ck_assert(!are_same("{'a': <1>}", "{'a': <'1'>}"));
    ck_assert(!are_same("{'a': <true>}", "{'a': <false>}"));
    ck_assert(!are_same("[byte 0xff]", "[byte 0xfe]"));
    ck_assert(!are_same("[['a'], ['b']]", "[['a', 'b']]"));
}
END_TEST

static char *digest_shuffled(GRand *rand, const int *values, int count)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    int start = g_rand_int_range(rand, 0, count), step = g_rand_boolean(rand) ? 1 : count - 1;

    for (int i = 0; i < count; i++) {
        int at = (start + i * step) % count;

        g_variant_builder_add(&fields, "{sv}", (char[]){'a' + at, 0},
                              g_rand_boolean(rand) ? g_variant_new_int64(values[at])
                                                   : g_variant_new_double(values[at]));
    }
    return croft_digest(g_variant_builder_end(&fields));
}

START_TEST(digests_are_equal_just_when_the_values_are)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        int count = g_rand_int_range(rand, 1, 4), a[3] = {0}, b[3] = {0};

        for (int i = 0; i < count; i++) {
            a[i] = g_rand_int_range(rand, 0, 2);
            b[i] = g_rand_int_range(rand, 0, 2);
        }

        g_autofree char *first = digest_shuffled(rand, a, count);
        g_autofree char *second = digest_shuffled(rand, b, count);
        ck_assert(g_str_equal(first, second) == (memcmp(a, b, sizeof a) == 0));
    }
}
END_TEST

/* Returns whether the key was new, and uses it. */
static gboolean use(const CroftOwner *owner, const char *key, const char *sandbox, int body,
                    GError **error)
{
    g_autoptr(CroftIdempotency) idempotency =
        croft_idempotency_begin(&test_host, owner, key, sandbox, g_variant_new_int32(body), error);

    return idempotency != NULL && idempotency->earlier == NULL &&
           croft_idempotency_record(idempotency, "made", error);
}

START_TEST(a_key_stands_for_one_request_for_a_day)
{
    CroftOwner restricted = {test_ann.id, FALSE, FIRST};
    g_autoptr(GError) error = NULL;

    records_add_sandbox(&test_ann, 1, "stopped");
    ck_assert(use(&test_ann, "k", "s1", 1, &error));
    ck_assert(!use(&test_ann, "k", FIRST, 1, &error) && error == NULL);
    ck_assert(!use(&test_ann, "k", "s1", 2, &error));
    croft_assert_error(error, CROFT_ERROR_IDEMPOTENCY_CONFLICT, "\"k\"");
    ck_assert(use(&test_ben, "k", NULL, 2, &error));
    ck_assert(use(&restricted, "k", "s1", 1, &error));

    records_write("DELETE FROM sandboxes");
    ck_assert(!use(&test_ann, "k", "s1", 1, &error) && error == NULL);
    ck_assert(!use(&test_ann, "new", "s1", 1, &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "no sandbox");
    records_add_sandbox(&test_ann, 2, "stopped");
    records_write("UPDATE sandboxes SET name = 's1'");
    ck_assert(!use(&test_ann, "k", "s1", 1, &error));
    croft_assert_error(error, CROFT_ERROR_IDEMPOTENCY_CONFLICT, "another request");

    records_write("UPDATE requests SET created_at = created_at - 23 * 3600000000");
    ck_assert(croft_idempotency_prune(&test_host, 100, NULL));
    ck_assert(records_read("SELECT count(*) FROM requests") == 3);
    records_write("UPDATE requests SET created_at = created_at - 3600000000");
    ck_assert(use(&test_ann, "k", NULL, 3, &error));
    ck_assert(croft_idempotency_prune(&test_host, 100, NULL));
    ck_assert(records_read("SELECT count(*) FROM requests") == 1);
}
END_TEST

START_TEST(keys_have_limits)
{
    g_autofree char *longest = g_strnfill(CROFT_IDEMPOTENCY_KEY_MAX, '\''),
                    *longer = g_strnfill(256, 'k');
    const char *const bad[] = {"", longer, "new\nline", "é"};
    g_autoptr(GError) error = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
        ck_assert(!use(&test_ann, bad[i], NULL, 1, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "printable");
    }
    ck_assert(use(&test_ann, longest, NULL, 1, &error));
    records_write("UPDATE requests SET bytes = 2 << 30");
    ck_assert(!use(&test_ann, "more", NULL, 1, &error));
    croft_assert_error(error, CROFT_ERROR_LIMIT_REACHED, "2 GiB");
}
END_TEST

START_TEST(a_result_comes_back_whole_and_goes_with_its_key)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GError) error = NULL;

    ck_assert(use(&test_ann, "k", NULL, 1, &error));
    for (int round = 0; round < 12; round++) {
        gsize size = round == 0 ? 0 : g_rand_int_range(rand, 1, 700000);
        g_autofree guchar *bytes = g_malloc(size + 1);

        for (gsize i = 0; i < size; i++)
            bytes[i] = g_rand_int(rand);

        g_autoptr(GVariant) result = g_variant_ref_sink(g_variant_new_parsed(
            "{'stdout': %v}", g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1)));
        croft_assert_ok(croft_result_store(&test_host, 1, result, NULL, &error), error);
        g_autoptr(GVariant) loaded = croft_result_load(&test_host, 1, &error);
        ck_assert(g_variant_equal(result, loaded));
        ck_assert(records_read("SELECT sum(request_bytes) FROM accounts") > (double)size);
    }
    ck_assert(croft_idempotency_forget(&test_host, "made", NULL));
    ck_assert(records_read("SELECT count(*) FROM results") == 0);
    ck_assert(records_read("SELECT sum(request_bytes) FROM accounts") == 0);
}
END_TEST

START_TEST(output_that_the_released_version_kept_goes_with_its_sandbox_too)
{
    records_make_version(4);
    records_add_sandbox(&test_ann, 1, "stopped");
    /* Commands in that sandbox and in a deleted one, and a fork. */
    for (int id = 1; id <= 3; id++) {
        records_write("INSERT INTO requests (id, owner, realm, key, digest, sandbox, owner_access,"
                      " created_at, errand, done, bytes)"
                      " VALUES (%d, 1, '', 'k%d', 'd', '%020d', 0, 1, %s, 1, 9000)",
                      id, id, id == 2 ? 2 : 1, id == 3 ? "NULL" : "'e'");
        records_write("INSERT INTO results VALUES (%d, 0, 'text')", id);
    }
    records_upgrade();
    ck_assert(records_read("SELECT sum(request) FROM results") == 1 + 3);
    records_write("DELETE FROM sandboxes");
    ck_assert(records_read("SELECT sum(request) FROM results") == 3);
    ck_assert(records_read("SELECT request_bytes FROM accounts WHERE owner = 1") == 9000 + 2 * 512);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down,
                             output_that_the_released_version_kept_goes_with_its_sandbox_too,
                             a_digest_ignores_form_and_nothing_else,
                             digests_are_equal_just_when_the_values_are,
                             a_key_stands_for_one_request_for_a_day, keys_have_limits,
                             a_result_comes_back_whole_and_goes_with_its_key)
