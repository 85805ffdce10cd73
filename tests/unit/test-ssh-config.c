/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ssh-config.h"
#include "support/suite.h"

#define ROUNDS 2000

static void edit(GString *config, const char *section, gboolean *is_new)
{
    g_autoptr(GError) error = NULL;

    croft_assert_ok(croft_ssh_edit(config, section, is_new, &error), error);
}

static GString *any_text(GRand *rand)
{
    static const char *const parts[] = {"Host *",  "\n",   "\r\n", " # END croft",
                                        "# BEGIN", "\xff", ""};
    GString *text = g_string_new(NULL);

    for (int n = g_rand_int_range(rand, 0, 8); n > 0; n--) {
        const char *part = parts[g_rand_int_range(rand, 0, G_N_ELEMENTS(parts))];

        g_string_append_len(text, part, MAX((gssize)strlen(part), 1));
    }
    return text;
}

START_TEST(installing_twice_and_removing_leaves_every_byte_of_the_users)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) theirs = any_text(rand);
        g_autoptr(GString) config = g_string_new_len(theirs->str, (gssize)theirs->len);
        gboolean was_new = theirs->len == 0 && g_rand_boolean(rand), is_new = was_new;

        edit(config, "Host old\n", &is_new);

        /* The user then writes above our lines, and we stay below. */
        g_autoptr(GString) above = g_string_append_c(any_text(rand), '\n');
        g_string_prepend_len(config, above->str, (gssize)above->len);
        g_string_prepend_len(theirs, above->str, (gssize)above->len);
        is_new = FALSE;
        edit(config, "Host new\n", &is_new);
        ck_assert(memmem(config->str, config->len, "Host old", 8) == NULL);
        ck_assert(strstr(config->str + above->len, "\nHost new\nHost *\n") != NULL);

        g_autoptr(GString) once = g_string_new_len(config->str, (gssize)config->len);
        edit(config, "Host new\n", &is_new);
        ck_assert(g_string_equal(config, once));
        is_new = FALSE;
        edit(config, NULL, &is_new);
        ck_assert(g_string_equal(config, theirs) && is_new == was_new);
    }
}
END_TEST

START_TEST(marks_that_are_not_one_pair_are_left_alone)
{
    static const char *const cases[] = {
        "# BEGIN croft 1\nHost mine\n",
        "Host mine\n# END croft\n",
        "# END croft\nHost mine\n# BEGIN croft 1\n",
        "# BEGIN croft 1\nHost mine\n# BEGIN croft 1\n# END croft\n",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) config = g_string_new(cases[i]);
        g_autoptr(GError) error = NULL;

        ck_assert(!croft_ssh_edit(config, NULL, &(gboolean){FALSE}, &error));
        croft_assert_error(error, CROFT_ERROR_WRONG_STATE, "one pair");
        ck_assert_str_eq(config->str, cases[i]);
    }
}
END_TEST

START_TEST(a_path_or_a_profile_stays_one_word)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) settings = croft_ssh_settings("/my 5%/croft", "work", TRUE, &error);

    croft_assert_ok(settings, error);
    ck_assert_str_eq(settings[0],
                     "ProxyCommand '/my 5%%/croft' ssh-proxy --profile work --image-user -- '%h'");
    ck_assert_str_eq(settings[1],
                     "KnownHostsCommand '/my 5%/croft' ssh-host-key --profile work -- %h");
    ck_assert_ptr_null(croft_ssh_settings("/a\nHost *", NULL, FALSE, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "cannot be given");
    ck_assert_ptr_null(croft_ssh_settings("/croft", "a; b", FALSE, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "cannot name a profile");
}
END_TEST

CROFT_TEST_MAIN(installing_twice_and_removing_leaves_every_byte_of_the_users,
                marks_that_are_not_one_pair_are_left_alone, a_path_or_a_profile_stays_one_word)
