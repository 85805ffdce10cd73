/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/names.h"
#include "support/suite.h"

START_TEST(a_name_is_a_dns_label)
{
    static const char alphabet[] = "abcxyz0189abcxyz0189---A_. \n";
    g_autoptr(GRegex) label = g_regex_new("^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\\z", 0, 0, NULL);
    g_autoptr(GRand) rand = croft_test_rand_new();
    guint valid = 0;

    for (int round = 0; round < 5000; round++) {
        int letters = round % 2 ? (int)sizeof alphabet - 1 : 23;
        char name[70] = "";

        for (int i = 0, length = g_rand_int_range(rand, 0, sizeof name); i < length; i++)
            name[i] = alphabet[g_rand_int_range(rand, 0, letters)];

        gboolean expected = g_regex_match(label, name, 0, NULL) && !croft_id_is_valid(name);
        ck_assert_msg(croft_name_check("sandbox", name, NULL) == expected, "%s", name);
        valid += expected;
    }
    ck_assert(valid > 1000 && valid < 4000);
}
END_TEST

START_TEST(ids_are_fresh_and_never_names)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (int round = 0; round < 1000; round++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *name = croft_name_invent();
        char *id = croft_id_new();

        ck_assert(g_hash_table_add(seen, id));
        ck_assert(croft_id_is_valid(id) && !croft_id_is_valid(id + 1));
        ck_assert(!croft_name_check("image", id, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "taken for an id");
        croft_assert_ok(croft_name_check("sandbox", name, &error), error);
    }
}
END_TEST

typedef gboolean (*MapCheck)(GVariant *map, GError **error);

/* @count entries named @key and a number, each with a value of @length bytes. */
static gboolean check_map(MapCheck check, const char *key, int count, gsize length, GError **error)
{
    GVariantBuilder builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    g_autofree char *value = g_strnfill(length, '\n');

    for (int i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("%s%d", key, i);
        g_variant_builder_add(&builder, "{ss}", name, value);
    }

    g_autoptr(GVariant) map = g_variant_ref_sink(g_variant_builder_end(&builder));
    return check(map, error);
}

START_TEST(labels_have_limits)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *longest = g_strnfill(CROFT_LABEL_KEY_MAX - 1, 'k');

    ck_assert(
        check_map(croft_labels_check, "a.b/C:_-", CROFT_LABELS_MAX, CROFT_LABEL_VALUE_MAX, NULL));
    ck_assert(check_map(croft_labels_check, longest, 10, 0, NULL));
    ck_assert(!check_map(croft_labels_check, longest, 11, 0, NULL));
    ck_assert(!check_map(croft_labels_check, "k", CROFT_LABELS_MAX + 1, 0, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "more than 64");
    ck_assert(!check_map(croft_labels_check, "k", 1, CROFT_LABEL_VALUE_MAX + 1, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "label \"k0\" is longer");
    ck_assert(!check_map(croft_labels_check, "a=", 1, 0, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "not a valid label");
}
END_TEST

START_TEST(variables_have_limits)
{
    g_autoptr(GError) error = NULL;
    gsize longest = CROFT_VARIABLE_BYTES_MAX - strlen("V0=");

    ck_assert(check_map(croft_variables_check, "_v", CROFT_VARIABLES_MAX, 100, NULL));
    ck_assert(check_map(croft_variables_check, "V", 4, longest, NULL));
    ck_assert(!check_map(croft_variables_check, "V", 1, longest + 1, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "\"V0\"");
    ck_assert(!check_map(croft_variables_check, "V", 5, longest, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "together");
    ck_assert(!check_map(croft_variables_check, "V", CROFT_VARIABLES_MAX + 1, 0, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "more than");
    ck_assert(!check_map(croft_variables_check, "", 1, 0, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "start with a digit");
    ck_assert(!croft_variable_name_is_valid("") && !croft_variable_name_is_valid("A=B"));
}
END_TEST

CROFT_TEST_MAIN(a_name_is_a_dns_label, ids_are_fresh_and_never_names, labels_have_limits,
                variables_have_limits)
