/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/hosted.h"
#include "support/disks.h"

#define CLEAN                                                                                      \
    "[Croft]\nAllowEmulation=yes\nDefaultImage=mine\nPoolSize=5\nDefaultTTL=1h "                   \
    "30min\nDiskReserve=1.5G\n"

static gboolean apply(CroftSettings *settings, const char *text, gsize length, GError **error)
{
    croft_settings_init(settings);
    return croft_settings_apply(settings, "croft.conf", text, length, error);
}

static void assert_like_clean(const char *text, gsize length)
{
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    croft_assert_ok(apply(&settings, text, length, &error), error);
    ck_assert_msg(settings.allow_emulation && g_str_equal(settings.default_image, "mine") &&
                      settings.pool_size == 5 && settings.default_ttl == 90 * G_TIME_SPAN_MINUTE &&
                      settings.disk_reserve == 1536 * CROFT_MIB && settings.fast_path,
                  "%s", text);
}

START_TEST(the_defaults_refuse_emulation_and_set_no_deadline)
{
    CroftSettings settings;

    ck_assert(apply(&settings, "", 0, NULL));
    ck_assert(!settings.allow_emulation && settings.default_ttl == 0);
    ck_assert(settings.owner_running == 50 && settings.owner_memory == -1);
    ck_assert(settings.owner_budget < 0 && settings.prices[4] < 0);
    ck_assert_int_eq(settings.default_idle_stop, 30 * G_TIME_SPAN_MINUTE);
    ck_assert_str_eq(croft_size_name(&settings.default_size), "default");
}
END_TEST

START_TEST(ordinary_variations_read_the_same)
{
    static const char *const edits[][2] = {
        {"1h 30", "1h \\\n# between\n30"},
        {"[Croft]\n", ""},
        {"Croft", "croft"},
        {"=", " =\t"},
        {"\n", "  \n\t"},
        {"\n", "\n\n"},
        {"\nPool", "\n# PoolSize=9 \\\n; x\nPool"},
        {"yes", "True"},
        {"\nPoolSize", " # not \"base\"\nPoolSize"},
        {"mine", "\"mine\""},
        {"5\n", "'5'\n"},
        {"PoolSize", "POOLSIZE"},
        {"1.5G", "1536 MiB"},
        {"Allow", "FastPath=no\nFastPath=\nAllow"},
        {"Allow", "PoolSize=1\nAllow"},
    };
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) text = g_string_new(CLEAN);

        for (gsize i = G_N_ELEMENTS(edits); i-- > 0;) {
            if (g_rand_int_range(rand, 0, 4) == 0)
                g_string_replace(text, edits[i][0], edits[i][1], 0);
        }
        if (g_rand_boolean(rand))
            g_string_truncate(text, text->len - 1);
        g_string_replace(text, "\n", line_ends[round % 3], 0);
        if (g_rand_boolean(rand))
            g_string_prepend(text, "\xef\xbb\xbf");
        assert_like_clean(text->str, text->len);
    }
}
END_TEST

START_TEST(an_error_names_the_line_and_the_cause)
{
    static const char *const cases[][2] = {
        {"DefaultImage=caf\xe9", "not UTF-8"},
        {"[Other]", "not a section"},
        {"PoolSize 5", "Key=value"},
        {"Poolsise=5", "names no setting"},
        {"PoolSize=5#many", "not a whole number"},
        {"PoolSize=257", "from 0 to 256"},
        {"FastPath=maybe", "yes or no"},
        {"DefaultSize=huge", "not a size"},
        {"DefaultTTL=31d", "30 days"},
        {"MemoryOvercommit=1,5", "such as 1.5"},
        {"MemoryOvercommit=nan", "such as 1.5"},
        {"DiskReserve=1,024M", "number of bytes"},
        {"APIListen=7470", "addresses with ports"},
        {"HostedListen=10.0.0.0/8:443", "addresses with ports"},
        {"HostedListen=example.org:443", "addresses with ports"},
        {"HostedDomain=example.org:443", "without a port"},
        {"HostedDomain=a.example b.example", "write a domain"},
        {"HostedDomain=192.0.2.1", "write a domain"},
        {"HostedDomain=org", "write a domain"},
        {"TrustedProxies=10.0.0.1:80", "without ports"},
        {"OwnerRunning=-1", "from 0 to 1000000"},
        {"PriceTiny=$1", "such as 0.05"},
        {"OwnerBudget=nan", "such as 0.05"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("[Croft]\r\n\r\n", cases[i][0], "\r\n", NULL);
        g_autoptr(GError) error = NULL;
        CroftSettings settings;

        ck_assert_msg(!apply(&settings, text, strlen(text), &error), "%s", cases[i][0]);
        ck_assert_msg(g_str_has_prefix(error->message, "croft.conf:3: ") &&
                          strstr(error->message, cases[i][1]) != NULL,
                      "%s", error->message);
    }
}
END_TEST

START_TEST(random_damage_gives_settings_in_range_or_an_error)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 3000; round++) {
        char text[] = CLEAN;
        g_autoptr(GError) error = NULL;
        CroftSettings settings;

        text[g_rand_int_range(rand, 0, sizeof text - 1)] = (char)g_rand_int(rand);
        if (apply(&settings, text, sizeof text - 1, &error))
            ck_assert(settings.pool_size <= 256 && settings.default_ttl <= 30 * G_TIME_SPAN_DAY);
        else
            ck_assert(g_str_has_prefix(error->message, "croft.conf:"));
    }
}
END_TEST

START_TEST(drop_ins_apply_in_the_order_of_their_names)
{
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    g_setenv("CROFT_ROOT", croft_test_folder, TRUE);
    croft_assert_ok(croft_settings_load(&settings, &error), error);
    croft_test_do(
        croft_test_folder,
        "mkdir -p etc/croft/croft.conf.d; cd etc/croft/croft.conf.d; echo PoolSize=3 >20-b.conf;"
        "printf 'PoolSize=4\\nPoolMax=4\\n' >10-a.conf; echo nonsense >30-c.conf.old;"
        "printf 'PoolMax=5\\nFastPath=no\\n' >../croft.conf");
    croft_assert_ok(croft_settings_load(&settings, &error), error);
    ck_assert(settings.pool_size == 3 && settings.pool_max == 4 && !settings.fast_path);

    croft_test_do(croft_test_folder, "cd etc/croft/croft.conf.d; mv 30-c.conf.old 15-c.conf");
    ck_assert(!croft_settings_load(&settings, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "15-c.conf:1:");
}
END_TEST

START_TEST(a_comment_may_follow_a_value)
{
    static const char text[] = "TLSKey='/a #1' # old\nGuestCA=/b#2\t#new\nCurrency= # none\n";
    CroftSettings settings;

    ck_assert(apply(&settings, text, strlen(text), NULL));
    ck_assert_str_eq(settings.tls_key, "/a #1");
    ck_assert_str_eq(settings.guest_ca, "/b#2");
    ck_assert_str_eq(settings.currency, "USD");
}
END_TEST

START_TEST(only_comments_may_be_in_another_encoding)
{
    static const char latin[] = "# Caf\xe9\n" CLEAN;
    g_autoptr(GError) error = NULL;
    CroftSettings settings;
    gsize length;
    g_autofree char *wide = g_convert(CLEAN, -1, "UTF-16", "UTF-8", NULL, &length, NULL);

    assert_like_clean(latin, strlen(latin));
    ck_assert(!apply(&settings, wide, length, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "must be UTF-8");
}
END_TEST

START_TEST(a_hosted_url_has_the_port_that_visitors_use)
{
    static const char *const cases[][2] = {
        {"", "https://abc-80.croft.localhost:7443"},
        {"HostedDomain=*.Example.ORG.\nHostedListen=*:443", "https://abc-80.example.org"},
        {"HostedListen=[::1]:8443, 127.0.0.1:9443", "https://abc-80.croft.localhost:8443"},
        {"TrustedProxies=10.0.0.0/8 ::1", "https://abc-80.croft.localhost"},
        {"TrustedProxies=::1\nHostedURLPort=444", "https://abc-80.croft.localhost:444"},
        {"HostedListen=off", "https://abc-80.croft.localhost"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        CroftSettings settings;

        croft_assert_ok(apply(&settings, cases[i][0], strlen(cases[i][0]), &error), error);
        g_autofree char *url = croft_hosted_url(&settings, "abc", 80);
        ck_assert_str_eq(url, cases[i][1]);
    }
}
END_TEST

START_TEST(the_manual_has_every_setting_with_its_default)
{
    croft_assert_prints(
        "", g_getenv("CROFT_SOURCE_DIR"),
        "sed -nE 's/^ *[{]\"(\\w+)\", .*[)], \"([^\"]*)\".*/\\1=\\2/p' "
        "src/common/settings.c | { read -r first || echo no settings;"
        "for pair in $first $(cat); do "
        "grep -qE \"(^|, )$pair(,|$)\" man/croft.conf.5.rst || echo $pair; done; }");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    croft_test_folder_up, croft_test_folder_down, the_defaults_refuse_emulation_and_set_no_deadline,
    ordinary_variations_read_the_same, a_comment_may_follow_a_value,
    only_comments_may_be_in_another_encoding, an_error_names_the_line_and_the_cause,
    random_damage_gives_settings_in_range_or_an_error, drop_ins_apply_in_the_order_of_their_names,
    a_hosted_url_has_the_port_that_visitors_use, the_manual_has_every_setting_with_its_default)
