/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/dockerignore.h"
#include "common/json.h"
#include "common/members.h"
#include "common/text.h"
#include "support/suite.h"

#define ROUNDS 2000
#define TABLE_VALUES_MAX 10000

typedef enum {
    SENT,
    IGNORED,
    NOT_WALKED
} Fate;

static Fate walk(CroftDockerignore *rules, const char *path)
{
    g_autoptr(CroftDockerignoreFolder) folder = croft_dockerignore_top(rules);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    gboolean is_excluded = FALSE;

    for (char **name = names; *name != NULL; name++) {
        g_autoptr(CroftDockerignoreFolder) above = g_steal_pointer(&folder);

        if (above == NULL)
            return NOT_WALKED;
        is_excluded = croft_dockerignore_excludes(above, *name, &folder);
    }
    return is_excluded ? IGNORED : SENT;
}

static Fate fate_of(const char *text, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftDockerignore) rules = croft_dockerignore_parse(text, &error);

    croft_assert_ok(rules, error);
    return walk(rules, path);
}

static void check_paths(const char *text, GVariant *list, gboolean are_sent)
{
    g_autofree const char **paths = g_variant_get_strv(list, NULL);

    for (const char **path = paths; *path != NULL; path++)
        ck_assert_msg((fate_of(text, *path) == SENT) == are_sent, "%s under %s", *path, text);
}

START_TEST(the_shared_table_holds)
{
    g_autofree char *path =
        g_build_filename(g_getenv("CROFT_SOURCE_DIR"), "tests/system/dockerignore.json", NULL);
    g_auto(CroftMembers) read = {0};
    g_autofree char *json = NULL;
    gsize size;

    ck_assert(g_file_get_contents(path, &json, &size, NULL));

    GVariant *cases = croft_members_array(
        &read, croft_members_hold(&read, croft_json_parse(json, size, TABLE_VALUES_MAX, NULL)),
        "cases");
    ck_assert_uint_gt(croft_members_count(cases), 0);
    for (gsize i = 0; i < croft_members_count(cases); i++) {
        GVariant *each = croft_members_item(&read, cases, i);
        const char *text = croft_members_text(&read, each, "ignore");
        int bad_line = (int)croft_members_integer(&read, each, "badLine", 1, G_MAXINT, 0);
        g_autofree char *place = g_strdup_printf("line %d: ", bad_line);
        g_autoptr(GError) error = NULL;

        text = croft_text_skip_bom(text, strlen(text));
        if (bad_line > 0) {
            ck_assert_ptr_null(croft_dockerignore_parse(text, &error));
            croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, place);
        } else {
            check_paths(text, croft_members_strings(&read, each, "sent"), TRUE);
            check_paths(text, croft_members_strings(&read, each, "ignored"), FALSE);
        }
    }
}
END_TEST

START_TEST(a_folder_is_walked_only_if_an_exception_can_match_in_it)
{
    ck_assert_int_eq(fate_of("**/node_modules\n!README.md", "a/node_modules/b"), NOT_WALKED);
    ck_assert_int_eq(fate_of("*\n!src/*.c", "vendor/a"), NOT_WALKED);
    ck_assert_int_eq(fate_of("*\n!src/*.c", "src/a"), IGNORED);
    ck_assert_int_eq(fate_of("*\n!src/*.c", "src/a/b"), NOT_WALKED);
    ck_assert_int_eq(fate_of("!**/*.c\nvendor", "vendor/a.c"), NOT_WALKED);
}
END_TEST

START_TEST(a_byte_that_is_not_text_is_one_character)
{
    ck_assert_int_eq(fate_of("a??", "a\xe9\xff"), IGNORED);
    ck_assert_int_eq(fate_of("a?", "a\xe9\xff"), SENT);
}
END_TEST

/* The rules once more, by backtracking, and without leaving any folder out. */
static gboolean matches(const char *pattern, const char *path)
{
    if (g_str_equal(pattern, "**"))
        return TRUE;
    if (g_str_has_prefix(pattern, "**/"))
        return matches(pattern + 3, path) ||
               (strchr(path, '/') != NULL && matches(pattern, strchr(path, '/') + 1));
    if (*pattern == '*' && matches(pattern + 1, path))
        return TRUE;
    if (*path == '\0')
        return *pattern == '\0';
    if (*pattern == '*' || *pattern == '?')
        return *path != '/' && matches(pattern + (*pattern == '?'), path + 1);
    return *pattern == *path && matches(pattern + 1, path + 1);
}

static gboolean is_ignored(char **lines, const char *path)
{
    g_autofree gboolean *inherited = g_new0(gboolean, g_strv_length(lines));
    gboolean ignored = FALSE;

    for (gsize length = 1; length <= strlen(path); length++) {
        g_autofree char *start = g_strndup(path, length);

        if (path[length] != '/' && path[length] != '\0')
            continue;
        ignored = FALSE;
        for (guint i = 0; lines[i] != NULL; i++) {
            gboolean is_exception = lines[i][0] == '!';

            inherited[i] |= is_exception == ignored && matches(lines[i] + is_exception, start);
            if (inherited[i])
                ignored = !is_exception;
        }
    }
    return ignored;
}

static void append_path(GString *text, GRand *rand, int kinds)
{
    static const char *const names[] = {"a", "b", "ab", "*", "a*", "*b", "?", "?*", "**"};

    for (int left = g_rand_int_range(rand, 1, 5); left > 0; left--)
        g_string_append_printf(text, "%s%s", names[g_rand_int_range(rand, 0, kinds)],
                               left > 1 ? "/" : "");
}

START_TEST(the_automaton_agrees_with_backtracking)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GString) path = g_string_new(NULL);

        for (int left = g_rand_int_range(rand, 1, 8); left > 0; left--) {
            g_string_append(text, g_rand_boolean(rand) ? "!" : "");
            append_path(text, rand, 9);
            g_string_append(text, left > 1 ? "\n" : "");
        }
        append_path(path, rand, 3);

        g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
        ck_assert_msg((fate_of(text->str, path->str) != SENT) == is_ignored(lines, path->str),
                      "%s under %s", path->str, text->str);
    }
}
END_TEST

CROFT_TEST_MAIN(the_shared_table_holds, a_folder_is_walked_only_if_an_exception_can_match_in_it,
                a_byte_that_is_not_text_is_one_character, the_automaton_agrees_with_backtracking)
