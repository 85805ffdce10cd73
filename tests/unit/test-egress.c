/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/egress.h"
#include "support/suite.h"

static const char *const entries[] = {"a.test", "*.a.test", "b.test", "203.0.113.0/24"};

/* The model: a bit for each entry, and all bits for open. */
#define OPEN G_MAXUINT

static char *from_model(guint model, GRand *rand)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    guint first = g_rand_int(rand) % G_N_ELEMENTS(entries);
    g_autoptr(GError) error = NULL;

    if (model == OPEN)
        return g_strdup(CROFT_EGRESS_OPEN);
    /* In any order and case, and some twice. */
    for (guint i = first; i < first + G_N_ELEMENTS(entries) + 2; i++) {
        const char *entry = entries[i % G_N_ELEMENTS(entries)];
        g_autofree char *upper = g_ascii_strup(entry, -1);

        if (model & 1U << i % G_N_ELEMENTS(entries))
            g_variant_builder_add(&list, "s", g_rand_boolean(rand) ? upper : entry);
    }
    g_autoptr(GVariant) option = g_variant_ref_sink(g_variant_builder_end(&list));
    char *egress = croft_egress_from_option(option, &error);
    croft_assert_ok(egress, error);
    return egress;
}

static guint any_model(GRand *rand)
{
    return g_rand_int_range(rand, 0, 5) == 0
               ? OPEN
               : (guint)g_rand_int_range(rand, 0, 1 << G_N_ELEMENTS(entries));
}

START_TEST(the_meet_allows_only_what_both_do)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 500; round++) {
        guint model_a = any_model(rand), model_b = any_model(rand);
        g_autofree char *a = from_model(model_a, rand), *b = from_model(model_b, rand);
        g_autofree char *expected = from_model(model_a & model_b, rand);
        g_autofree char *met = croft_egress_intersect(a, b), *again = croft_egress_parse(met, NULL);

        ck_assert_str_eq(met, expected);
        ck_assert_pstr_eq(again, met);
    }
}
END_TEST

START_TEST(the_meet_keeps_every_exception)
{
    static const char *const cases[][3] = {
        {"allow !192.0.2.1 *", "allow !192.0.2.2 * a.test", "allow !192.0.2.1 !192.0.2.2 *"},
        {"allow !192.0.2.1 *", "allow *", "allow !192.0.2.1 *"},
        {"allow !192.0.2.1 *", "open", "allow !192.0.2.1 *"},
        {"allow !192.0.2.1 * a.test", "allow 192.0.2.1 a.test", "allow a.test"},
        {"allow !192.0.2.1 *", "none", "none"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *met = croft_egress_intersect(cases[i][0], cases[i][1]);
        g_autofree char *swapped = croft_egress_intersect(cases[i][1], cases[i][0]);

        ck_assert_str_eq(met, cases[i][2]);
        ck_assert_str_eq(swapped, met);
    }
}
END_TEST

START_TEST(text_from_an_archive_is_checked)
{
    static const char *const bad[] = {"",
                                      "allow",
                                      "allow ",
                                      "OPEN",
                                      "open a.test",
                                      "allow a..b",
                                      "allow a.test  b.test",
                                      "allow !192.0.2.1"};

    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_ptr_null(croft_egress_parse(bad[i], &error));
        ck_assert(g_error_matches(error, CROFT_ERROR, CROFT_ERROR_INVALID_REQUEST));
    }
}
END_TEST

static char *networks(const char *list, gboolean in_default, GError **error)
{
    g_autoptr(GVariant) names = g_variant_parse(G_VARIANT_TYPE("as"), list, NULL, NULL, NULL);

    return croft_networks_from_option(names, in_default, error);
}

START_TEST(networks_are_a_few_names)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *named = networks("['jobs', 'default', 'db', 'jobs']", TRUE, NULL);

    ck_assert_pstr_eq(named, "db jobs");
    ck_assert_ptr_null(networks("['default']", FALSE, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "isolated");
    ck_assert_ptr_null(networks("['two words']", TRUE, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "two words");
    ck_assert_ptr_null(networks("['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i']", TRUE, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "at most 8");
}
END_TEST

CROFT_TEST_MAIN(the_meet_allows_only_what_both_do, the_meet_keeps_every_exception,
                text_from_an_archive_is_checked, networks_are_a_few_names)
