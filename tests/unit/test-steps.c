/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The steps of E2B's templates, and E2B's names for templates. */
#include "api/limits.h"
#include "common/image-name.h"
#include "gateway/e2b/templates-names.h"
#include "machine/image/steps-parse.h"
#include "support/suite.h"

#define HASH "'0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'"

extern const char croft_steps_script[];

static GPtrArray *parse(const char *text, GError **error)
{
    g_autoptr(GVariant) steps = g_variant_parse(G_VARIANT_TYPE("a(sassb)"), text, NULL, NULL, NULL);

    return croft_steps_parse(steps, error);
}

static char *make_text(GRand *rand, const char *alphabet, int length_max)
{
    GString *text = g_string_new(NULL);

    for (int i = g_rand_int_range(rand, 0, length_max); i > 0; i--)
        g_string_append_c(text, alphabet[g_rand_int_range(rand, 0, (int)strlen(alphabet))]);
    return g_string_free(text, FALSE);
}

START_TEST(a_bad_step_is_refused_with_its_number)
{
    static const char *const cases[][2] = {
        {"('ADD', [], '', false)", "\"ADD\" is not one of"},
        {"('RUN', [], '', false)", "a command"},
        {"('ENV', ['A'], '', false)", "pairs"},
        {"('ENV', ['a.b', ''], '', false)", "\"a.b\""},
        {"('USER', [''], '', false)", "one name"},
        {"('COPY', ['a'], " HASH ", false)", "a source"},
        {"('COPY', ['a', 'b', '', '-R'], " HASH ", false)", "octal"},
        {"('COPY', ['a', 'b', '', '17777'], " HASH ", false)", "octal"},
        {"('COPY', ['a', 'b'], '../x', false)", "hash"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf("[('RUN', ['true'], '', false), %s]", cases[i][0]);
        g_autoptr(GError) error = NULL;

        ck_assert_ptr_null(parse(text, &error));
        ck_assert(g_str_has_prefix(error->message, "Step 2: "));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
}
END_TEST

START_TEST(whatever_changes_a_steps_result_changes_its_key)
{
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) steps = parse(
        "[('RUN', ['a'], '', false), ('RUN', ['a', 'root'], '', false),"
        " ('RUN', ['aroot'], '', false), ('USER', ['a'], '', false),"
        " ('ENV', ['A', 'BC'], '', false), ('ENV', ['AB', 'C'], '', false),"
        " ('COPY', ['../a', 'b'], " HASH ", false), ('COPY', ['a', 'b', 'c'], " HASH ", false),"
        " ('COPY', ['a', 'b', '', '1'], " HASH ", false)]",
        NULL);

    for (guint i = 0; i < steps->len; i++) {
        ck_assert(g_hash_table_add(keys, croft_step_key(steps->pdata[i], "one")));
        ck_assert(g_hash_table_add(keys, croft_step_key(steps->pdata[i], "two")));
        ck_assert(!g_hash_table_add(keys, croft_step_key(steps->pdata[i], "one")));
    }
    ck_assert_str_eq(((CroftStep *)steps->pdata[4])->text, "ENV A");
    ck_assert_str_eq(((CroftStep *)steps->pdata[6])->call[1], "/a");
}
END_TEST

/* Runs the script's ENV on a file of the test's, and reads that back as a login shell would. */
static void check_value(const char *script, const char *given, const char *expected)
{
    g_autofree char *escaped = croft_step_escape(given), *seen = NULL;
    const char *argv[] = {"/bin/sh", "-c", script, "steps", "env", "V", escaped, NULL};
    const char *environment[] = {"X=a \"b\" $c", "PATH=/usr/bin:/bin", NULL};

    ck_assert(g_spawn_sync(NULL, (char **)argv, (char **)environment, 0, NULL, NULL, &seen, NULL,
                           NULL, NULL));
    ck_assert_str_eq(seen, expected);
}

START_TEST(a_value_stays_text_but_for_its_variables)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GString) script = g_string_new(croft_steps_script);

    ck_assert_uint_eq(g_string_replace(script, "=/etc/croft/image.env", "=$(mktemp)", 1), 1);
    g_string_append(script, ". $_croft_defaults; rm $_croft_defaults; printf %s \"$V\"");
    check_value(script->str, "$X/${X}${NONE:-x}$NONE", "a \"b\" $c/a \"b\" $cx");
    for (int i = 0; i < 100; i++) {
        g_autofree char *text = make_text(rand, "\"'`\\$()[]*?#%!; \n1}", 24);

        check_value(script->str, text, text);
    }
}
END_TEST

START_TEST(each_tag_is_one_image_and_is_read_back)
{
    static const char *const known[] = {"A__b:Latest", "a:default", "a:_latest",
                                        "a:",          "a@b",       "a/b:c"};
    g_autoptr(GRand) rand = croft_test_rand_new();
    guint accepted = 0;

    for (guint i = 0; i < 3000; i++) {
        g_autofree char *text =
            i < G_N_ELEMENTS(known) ? g_strdup(known[i]) : make_text(rand, "aaaBB11_-.:/@ ", 8);
        g_auto(CroftE2bName) name = {0};

        if (!croft_e2b_name_parse(&name, text, NULL))
            continue;
        accepted++;

        g_autofree char *image = croft_e2b_image_name(name.template, name.tag);
        g_autofree char *key = croft_image_name_key(image);
        ck_assert_msg(croft_image_name_check(image, NULL), "%s", text);
        ck_assert_str_eq(key, image);
        ck_assert_pstr_eq(croft_e2b_image_tag(image, name.template),
                          name.tag != NULL ? name.tag : "default");
    }
    ck_assert_uint_gt(accepted, 100);
    ck_assert_ptr_null(croft_e2b_image_tag("app-2", "app"));
    ck_assert_ptr_null(croft_e2b_image_tag("app:5000/other", "app"));
}
END_TEST

START_TEST(a_builds_id_is_a_uuid_and_back)
{
    g_autofree char *uuid = croft_e2b_build_id_format("0123456789abcdef0123");
    g_autofree char *id = croft_e2b_build_id_parse(uuid);

    ck_assert_str_eq(uuid, "01234567-89ab-cdef-0123-000000000000");
    ck_assert_str_eq(id, "0123456789abcdef0123");
    ck_assert_ptr_null(croft_e2b_build_id_parse("01234567-89ab-cdef-0123-000000000001"));
    ck_assert_ptr_null(croft_e2b_build_id_parse("-000000000000"));
}
END_TEST

CROFT_TEST_MAIN(a_bad_step_is_refused_with_its_number,
                whatever_changes_a_steps_result_changes_its_key,
                a_value_stays_text_but_for_its_variables, each_tag_is_one_image_and_is_read_back,
                a_builds_id_is_a_uuid_and_back)
