/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the history keeps of a command line. In the tables, ~ parts the words of a list. */
#include "machine/account/redact.h"
#include "support/suite.h"

#define MOST 8192
#define PICK(rand, words) (words)[g_rand_int_range(rand, 0, G_N_ELEMENTS(words))]

/* Each has # where its secret goes. */
static const char *const forms[] = {
    "git clone https://u:#@a.test/r.git",
    "git~clone~https://u:#@a.test/r.git@v1",
    "git clone 'https://#@a.test/r'",
    "psql postgres://:#@db:5432/a",
    "PGPASSWORD=# psql",
    "export GITHUB_TOKEN=\"#\";",
    "env~AWS_SECRET_ACCESS_KEY=#~aws",
    "curl 'https://a.test/?a=1&access_token=#&b=2'",
    "tool --password=# run",
    "tool --api-key  '#' run",
    "tool~--client-secret~#~run",
    "curl -d '{\"password\": \"#\"}' a.test",
    "curl -H 'Authorization: Bearer #' a.test",
    "curl~-H~x-api-key: #~a.test",
    "curl -fsSu me:# a.test",
    "curl~a.test~--user~me:#",
    "mysql -u root -p# db",
    "sshpass -p # ssh a.test",
    "docker~login~-p~#~a.test",
};

static const char *const harmless[] = {
    "ls -la /tmp",
    "grep~-vc~a b~",
    "echo $FIRST",
    "git clone ssh://git@a.test/r git@a.test:r",
    "npm i https://a.test:8443/@scope/a@1",
    "wget http://[::1]:80/@a",
    "run --max-tokens 100 --tokenizer=a --password-stdin b",
    "docker run -u 1000:1000 -p 80:80 a",
    "mkdir -p a/b",
    "python3~-c~token = read(); print('\xc3\xa9')",
    "pip install sk-learn-and-a-long-name-after-it",
};

static char *redact(const char *line, gsize most, gboolean *truncated)
{
    g_auto(GStrv) argv = g_strsplit(line, "~", -1);
    g_auto(GStrv) words = croft_redact_command((const char **)argv, most, truncated);

    return g_strjoinv("~", words);
}

static char *fill(const char *form, const char *secret)
{
    GString *line = g_string_new(form);

    g_string_replace(line, "#", secret, 0);
    return g_string_free(line, FALSE);
}

static void assert_becomes(const char *line, const char *expected)
{
    gboolean truncated;
    g_autofree char *kept = redact(line, MOST, &truncated);

    ck_assert_str_eq(kept, expected);
    ck_assert(!truncated);
}

START_TEST(a_secret_goes_and_all_around_it_stays)
{
    static const char alphabet[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+=._!";
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 2000; round++) {
        g_autofree char *form = g_strconcat(PICK(rand, harmless), "~;~", PICK(rand, forms), "~;~",
                                            PICK(rand, harmless), NULL);
        g_autoptr(GString) secret = g_string_new("s");

        for (int left = g_rand_int_range(rand, 0, 80); left > 0; left--)
            g_string_append_c(secret, alphabet[g_rand_int_range(rand, 0, sizeof alphabet - 1)]);

        g_autofree char *line = fill(form, secret->str), *expected = fill(form, CROFT_REDACTED);
        assert_becomes(line, expected);
    }
}
END_TEST

START_TEST(awkward_secrets_go_whole)
{
    static const char *const cases[][2] = {
        {"https://u:p@ss@a.test/b@c", "https://u:***@a.test/b@c"},
        {"https://u:p/ss@a.test/b@c", "https://u:***@a.test/b@c"},
        {"https://me@a.test:pass@b.test/", "https://***@b.test/"},
        {"https://0123456789abcdef01234567:x-oauth-basic@a.test", "https://***:***@a.test"},
        {"a --password 'b c' d", "a --password '***' d"},
        {"a~--password~b c~d", "a~--password~***~d"},
        {"echo ghp_0123456789abcdefghijklmnop >f", "echo ghp_*** >f"},
        {"TOKEN=\xff\xfe a\xff", "TOKEN=*** a\xef\xbf\xbd"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_becomes(cases[i][0], cases[i][1]);
}
END_TEST

START_TEST(no_cut_shows_a_part_of_a_secret)
{
    for (gsize i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *line = fill(forms[i], "ZZZZZZZZ");

        for (gsize most = 1; most <= strlen(line); most++) {
            gboolean truncated;
            g_autofree char *kept = redact(line, most, &truncated);

            ck_assert_msg(strchr(kept, 'Z') == NULL, "%s", kept);
            ck_assert_int_eq(truncated, most < strlen(line));
        }
    }
}
END_TEST

CROFT_TEST_MAIN(a_secret_goes_and_all_around_it_stays, awkward_secrets_go_whole,
                no_cut_shows_a_part_of_a_secret)
