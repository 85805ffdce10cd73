/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/ssh-key.h"
#include "support/suite.h"

#define BASE64 "AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
#define KEY "ssh-ed25519 " BASE64
#define ROUNDS 3000

START_TEST(a_key_reads_the_same_however_it_was_saved)
{
    static const char *const texts[] = {
        KEY,
        KEY "\n",
        KEY " me@laptop\r\n",
        "\xef\xbb\xbf" KEY " \xe6\x97\xa5 note\n\n",
        "\n  " KEY " ",
        "ssh-ed25519\t" BASE64 "\tnote",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *key = croft_ssh_key_clean(texts[i], &error);

        croft_assert_ok(key, error);
        ck_assert_str_eq(key, KEY);
    }
}
END_TEST

START_TEST(what_is_not_one_key_is_refused)
{
    static const char *const cases[][2] = {
        {"", "not one"},
        {KEY "\n" KEY, "not one"},
        {"command=\"id\" " KEY, "not one"},
        {"ssh-rsa " BASE64, "not one"},
        {KEY "A", "not one"},
        {"ssh-ed25519 AAAA", "not one"},
        {"-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n", ".pub"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_ptr_null(croft_ssh_key_clean(cases[i][0], &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
}
END_TEST

START_TEST(damage_never_gets_more_than_a_key_through)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    guint accepted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new(KEY " note");

        for (int edits = g_rand_int_range(rand, 1, 4); edits > 0; edits--)
            text->str[g_rand_int_range(rand, 0, (gint32)text->len)] =
                (char)g_rand_int_range(rand, 1, 256);

        g_autofree char *key = croft_ssh_key_clean(text->str, NULL);
        accepted += key != NULL;
        ck_assert(key == NULL ||
                  g_regex_match_simple("^ssh-ed25519 [A-Za-z0-9+/=]+\\z", key, 0, 0));
    }
    ck_assert_uint_gt(accepted, 0);
}
END_TEST

CROFT_TEST_MAIN(a_key_reads_the_same_however_it_was_saved, what_is_not_one_key_is_refused,
                damage_never_gets_more_than_a_key_through)
