/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "edge/certificate.h"
#include "edge/config.h"
#include "support/disks.h"

static CroftSettings settings_of(const char *text)
{
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    croft_settings_init(&settings);
    croft_assert_ok(croft_settings_apply(&settings, "test", text, strlen(text), &error), error);
    return settings;
}

START_TEST(nothing_is_served_in_the_clear_beyond_loopback)
{
    static const char *const words[] = {"off",         "localhost:1",   "*:2",
                                        "127.9.9.9:3", "192.0.2.1:4",   "[2001:db8::1]:5",
                                        "[::1]:6",     "[::1]:7 [::]:8"};
    g_autoptr(GRand) rand = croft_test_rand_new();
    int accepted = 0;

    for (int round = 0; round < 300; round++) {
        g_autofree char *text = g_strdup_printf(
            "APIListen=%s\nHostedListen=%s\nHostedPlainListen=%s\nTLSCertificate=%s",
            words[g_rand_int_range(rand, 0, 8)], words[g_rand_int_range(rand, 0, 8)],
            words[g_rand_int_range(rand, 0, 8)], g_rand_boolean(rand) ? "/a.pem" : "");
        CroftSettings settings = settings_of(text);
        gboolean ipv6 = g_rand_boolean(rand);

        if (!croft_edge_check_settings(&settings, NULL))
            continue;

        g_autoptr(GHashTable) files = croft_edge_files(&settings, ipv6);
        const char *config = g_hash_table_lookup(files, CROFT_EDGE_CONFIG_NAME);
        ck_assert_ptr_null(strchr(config, '@'));
        ck_assert_msg(!g_regex_match_simple("bind (?!127\\.|::1:\\d )(?!.* ssl )", config, 0, 0),
                      "%s", text);
        ck_assert(ipv6 || strstr(config, "bind ::") == NULL);
        accepted++;
    }
    ck_assert_int_gt(accepted, 50);
}
END_TEST

START_TEST(a_refusal_names_the_way_out)
{
    static const char *const cases[][2] = {
        {"APIListen=*:7470", "set TLSCertificate"},
        {"HostedPlainListen=192.0.2.1:80", "connect to HostedListen"},
        {"TLSKey=/a.key", "set both"},
        {"APIListen=off\nHostedListen=off", "disable croft-edge"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        CroftSettings settings = settings_of(cases[i][0]);
        g_autoptr(GError) error = NULL;

        ck_assert(!croft_edge_check_settings(&settings, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
}
END_TEST

static char *obtain(const char *text)
{
    CroftSettings settings = settings_of(text);
    g_autoptr(GError) error = NULL;

    g_setenv("CROFT_ROOT", croft_test_folder, TRUE);
    char *pem = croft_certificate_obtain(&settings, &error);
    croft_assert_ok(pem, error);
    return pem;
}

START_TEST(trust_in_the_authority_outlasts_its_renewal_and_another_domain)
{
    g_autofree char *first = obtain("");
    g_autofree char *other = obtain("HostedDomain=a.test");
    g_autofree char *again = obtain("");
    g_autofree char *folder = g_build_filename(
        croft_test_folder, "var/lib/croft/edge/authorities-1/croft.localhost", NULL);

    ck_assert_str_ne(first, other);
    ck_assert_str_eq(first, again);
    croft_test_do(folder, "cmp ca.pem ../../ca.pem; rm server.pem;"
                          "openssl x509 -in ca.pem -key ca.key -days 300 -out old.pem;"
                          "cp old.pem ca.pem");
    g_free(obtain(""));
    croft_test_do(folder, "openssl x509 -in ../../ca.pem -noout -checkend 100000000 &&"
                          "openssl verify -x509_strict -purpose sslserver -CAfile old.pem "
                          "-verify_hostname a-1.croft.localhost server.pem");
}
END_TEST

START_TEST(a_faulty_certificate_is_named_with_its_fault)
{
    static const char *const cases[][2] = {
        {"a.der", "not in PEM form"},
        {".", "must be a file"},
        {"a.pem", "no private key"},
        {"locked.pem", "passphrase"},
    };
    g_autofree char *path = g_build_filename(croft_test_folder, "a.pem", NULL);
    g_autoptr(GError) error = NULL;

    croft_test_do(croft_test_folder,
                  "openssl req -x509 -newkey ed25519 -passout pass:word -keyout key -out a.pem "
                  "-days 5 -subj /O=A -addext 'subjectAltName=DNS:*.a.test' 2>&1;"
                  "cat a.pem key >locked.pem; openssl x509 -in a.pem -outform DER -out a.der");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            g_strdup_printf("TLSCertificate=%s/%s", croft_test_folder, cases[i][0]);
        CroftSettings settings = settings_of(text);

        ck_assert_ptr_null(croft_certificate_obtain(&settings, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
    ck_assert(!croft_certificate_check(path, "b.test", &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "not for *.b.test");
}
END_TEST

START_TEST(a_certificate_is_judged_by_the_share_of_its_life_that_is_left)
{
    static const struct {
        int life_hours, left_hours;
        const char *fault;
    } cases[] = {
        {6 * 24, 6 * 24},        {6 * 24, 24},      {6 * 24, 12, "expires soon"},
        {6 * 24, -1, "expired"}, {90 * 24, 8 * 24}, {90 * 24, 6 * 24, "expires soon"},
        {3650 * 24, 8 * 24},
    };
    g_autofree char *path = g_build_filename(croft_test_folder, "a.pem", NULL);

    croft_test_do(croft_test_folder,
                  "openssl req -new -newkey ed25519 -noenc -keyout key -out request -subj /CN=A "
                  "-addext 'subjectAltName=DNS:*.a.test' 2>&1;"
                  "printf '%%s\\n' [a] database=index serial=serial policy=b copy_extensions=copy "
                  "default_md=default [b] commonName=supplied >config");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        croft_test_do(
            croft_test_folder,
            "at() { date -u -d \"$1 hours\" +%%Y%%m%%d%%H%%M%%SZ; }; : >index;"
            "openssl ca -batch -config config -name a -selfsign -rand_serial -outdir . "
            "-keyfile key -in request -out a.pem -startdate $(at %d) -enddate $(at %d) 2>&1",
            cases[i].left_hours - cases[i].life_hours, cases[i].left_hours);
        gboolean is_good = croft_certificate_check(path, "a.test", &error);
        if (cases[i].fault == NULL)
            croft_assert_ok(is_good, error);
        else
            croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i].fault);
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_folder_up, croft_test_folder_down,
                             nothing_is_served_in_the_clear_beyond_loopback,
                             a_refusal_names_the_way_out,
                             trust_in_the_authority_outlasts_its_renewal_and_another_domain,
                             a_faulty_certificate_is_named_with_its_fault,
                             a_certificate_is_judged_by_the_share_of_its_life_that_is_left)
