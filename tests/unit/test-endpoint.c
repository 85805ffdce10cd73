/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* URLs, keys and profiles. Nothing here connects to anything. */
#include <sys/stat.h>

#include "client/active-endpoint.h"
#include "client/profiles.h"
#include "common/file.h"
#include "support/suite.h"

#define ROUNDS 2000

static char *home;

static void set_up(void)
{
    static const char *const names[] = {"CROFT_API_URL", "CROFT_TOKEN", "CROFT_PROFILE",
                                        "CROFT_CA_FILE", "CROFT_INSECURE_HTTP"};

    home = g_dir_make_tmp("croft-XXXXXX", NULL);
    g_setenv("XDG_CONFIG_HOME", home, TRUE);
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++)
        g_unsetenv(names[i]);
}

static void tear_down(void)
{
    ck_assert(croft_file_remove_tree(home, NULL));
    g_free(home);
}

START_TEST(every_spelling_of_a_url_is_the_same_host)
{
    static const char *const cases[][2] = {
        {"a.test", "https://a.test"},
        {" HTTPS://A.Test:443/\r\n", "https://a.test"},
        {"a.test:7443/api/v1/", "https://a.test:7443"},
        {"http://[::1]:7470", "http://[::1]:7470"},
        {"https://a.test/My%20Croft/api/v1", "https://a.test/My%20Croft"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(CroftEndpoint) endpoint = croft_endpoint_new(cases[i][0], &error);

        croft_assert_ok(endpoint, error);
        ck_assert_str_eq(endpoint->url, cases[i][1]);
    }
}
END_TEST

START_TEST(what_is_no_url_is_refused_and_never_quoted)
{
    static const char *const cases[] = {
        "",
        "ftp://a.test",
        "https://",
        "https://me:hush@a.test",
        "a.test/?key=hush",
        "a.test#x",
        "a.test:0",
        "a.test:65536",
        "a.test/a b",
        "a.test/\r\nX: y",
        "a%0d.test",
        "[::g]",
        "http://日本.test",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_msg(croft_endpoint_new(cases[i], &error) == NULL, "%s", cases[i]);
        ck_assert_ptr_null(strstr(error->message, "hush"));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "not a URL");
    }
}
END_TEST

START_TEST(any_url_that_is_taken_is_fit_for_a_request_and_reads_back_the_same)
{
    static const char *const parts[] = {"http://", "https://", "a",       ".",    ":",
                                        "80",      "/",        "[::1]",   "%0a",  "@",
                                        "\n",      " ",        "/api/v1", "\xff", "?"};
    g_autoptr(GRand) rand = croft_test_rand_new();
    int taken = 0;

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) url = g_string_new(g_rand_boolean(rand) ? "http://a" : "");

        for (int n = g_rand_int_range(rand, 0, 6); n > 0; n--)
            g_string_append(url, parts[g_rand_int_range(rand, 0, G_N_ELEMENTS(parts))]);

        g_autoptr(CroftEndpoint) first = croft_endpoint_new(url->str, NULL);
        if (first == NULL)
            continue;

        g_autoptr(CroftEndpoint) second = croft_endpoint_new(first->url, NULL);
        ck_assert_msg(second != NULL && g_str_equal(first->url, second->url), "%s", url->str);
        ck_assert(g_str_is_ascii(first->url) && strpbrk(first->url, " \n?") == NULL);
        taken++;
    }
    ck_assert_int_gt(taken, ROUNDS / 10);
}
END_TEST

START_TEST(a_key_goes_in_the_clear_only_to_loopback)
{
    static const struct {
        const char *url;
        gboolean is_allowed;
    } cases[] = {
        {"http://127.0.0.74:7470", TRUE}, {"http://[::1]", TRUE},
        {"http://LOCALHOST", TRUE},       {"http://api.croft.localhost", TRUE},
        {"https://a.test", TRUE},         {"http://203.0.113.10"},
        {"http://127.0.0.1.test"},        {"http://localhost.test"},
        {"http://notlocalhost"},          {"http://[2001:db8::1]"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftEndpoint) endpoint = croft_endpoint_new(cases[i].url, NULL);

        ck_assert_msg(croft_endpoint_check_cleartext(endpoint, NULL) == cases[i].is_allowed, "%s",
                      cases[i].url);
        endpoint->allows_cleartext = TRUE;
        ck_assert(croft_endpoint_check_cleartext(endpoint, NULL));
    }
}
END_TEST

static void save_profile(const char *name, const char *url, const char *key)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftProfiles) profiles = croft_profiles_edit(&error);
    g_autoptr(CroftEndpoint) endpoint = croft_endpoint_new(url, NULL);

    croft_assert_ok(croft_endpoint_set_key(endpoint, key, &error), error);
    endpoint->profile = g_strdup(name);
    endpoint->ca = g_strdup("one\ntwo\n");
    croft_profiles_put(profiles, endpoint);
    croft_assert_ok(croft_profiles_set_default(profiles, name, &error), error);
    croft_assert_ok(croft_profiles_save(profiles, &error), error);
}

static const CroftEndpoint *resolve(GError **error)
{
    croft_active_endpoint_set(NULL);
    return croft_active_endpoint_get(error);
}

START_TEST(the_host_is_chosen_in_the_documented_order)
{
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(resolve(NULL)->url);
    save_profile("a", "a.test", "key-a");
    save_profile("b", "b.test", "\xef\xbb\xbfkey-b\r\n");
    ck_assert_str_eq(resolve(NULL)->key, "key-b");
    ck_assert_str_eq(resolve(NULL)->ca, "one\ntwo\n");

    g_setenv("CROFT_API_URL", "https://a.test/", TRUE);
    ck_assert_str_eq(resolve(NULL)->key, "key-a");
    g_setenv("CROFT_API_URL", "http://a.test", TRUE);
    ck_assert_ptr_null(resolve(&error));
    croft_assert_error(error, CROFT_ERROR_UNAUTHORIZED, "no key for");
    g_setenv("CROFT_TOKEN", "a\r\nX: y", TRUE);
    ck_assert_ptr_null(resolve(&error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "CROFT_TOKEN: ");
    g_setenv("CROFT_TOKEN", "key-c", TRUE);
    ck_assert(g_str_equal(resolve(NULL)->key, "key-c") && !resolve(NULL)->allows_cleartext);
    g_setenv("CROFT_INSECURE_HTTP", "1", TRUE);
    ck_assert(resolve(NULL)->allows_cleartext);
    g_setenv("CROFT_API_URL", "", TRUE);
    ck_assert_ptr_null(resolve(&error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "set both");

    g_setenv("CROFT_PROFILE", "a", TRUE);
    ck_assert_str_eq(resolve(NULL)->key, "key-a");
    croft_active_endpoint_set_profile("local");
    ck_assert_ptr_null(resolve(NULL)->url);
    croft_active_endpoint_set_profile("c");
    ck_assert_ptr_null(resolve(&error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "no profile");
}
END_TEST

START_TEST(the_file_is_private_versioned_and_never_quoted)
{
    g_autofree char *path = croft_profiles_path("profiles");
    g_autoptr(GError) error = NULL;
    struct stat status;

    save_profile("a", "a.test", "key-a");
    ck_assert(g_file_set_contents(path,
                                  "\xef\xbb\xbf[Croft]\r\nVersion=1\r\nDefault=b\r\n[Profile b]\r\n"
                                  "URL=b.test\r\nKey=key-b\r\n",
                                  -1, NULL));
    ck_assert_str_eq(resolve(NULL)->key, "key-b");
    ck_assert_int_eq(chmod(path, 0644), 0);
    save_profile("a", "a.test", "key-a");
    ck_assert(stat(path, &status) == 0 && (status.st_mode & ALLPERMS) == 0600);

    ck_assert(g_file_set_contents(path, "[Croft]\nVersion=2\n", -1, NULL));
    ck_assert_ptr_null(croft_profiles_edit(&error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "newer croft");
    ck_assert(g_file_set_contents(path, "hush\n", -1, NULL));
    ck_assert(resolve(&error) == NULL && strstr(error->message, "hush") == NULL);
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "damaged");
    croft_active_endpoint_set_profile("local");
    ck_assert_ptr_nonnull(resolve(NULL));
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, every_spelling_of_a_url_is_the_same_host,
                             what_is_no_url_is_refused_and_never_quoted,
                             any_url_that_is_taken_is_fit_for_a_request_and_reads_back_the_same,
                             a_key_goes_in_the_clear_only_to_loopback,
                             the_host_is_chosen_in_the_documented_order,
                             the_file_is_private_versioned_and_never_quoted)
