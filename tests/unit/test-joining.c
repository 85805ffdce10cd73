/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/address.h"
#include "cluster/member/certificate.h"
#include "cluster/member/files.h"
#include "cluster/member/token.h"
#include "cluster/release.h"
#include "common/file.h"
#include "common/json.h"
#include "common/names.h"
#include "common/settings.h"
#include "support/suite.h"

static char *root;

static void set_up(void)
{
    root = g_dir_make_tmp("croft-joining-XXXXXX", NULL);
    g_setenv("CROFT_ROOT", root, TRUE);
}

static void tear_down(void)
{
    ck_assert(croft_file_remove_tree(root, NULL));
    g_free(root);
}

static char *make_token(const char *address)
{
    g_autofree char *pin = croft_random_hex(CROFT_JOIN_PIN_DIGITS);
    g_autofree char *secret = croft_random_hex(CROFT_JOIN_SECRET_DIGITS);

    return croft_join_token_format(&(CroftJoinToken){(char *)address, pin, secret});
}

START_TEST(a_token_survives_pasting)
{
    static const char *const padding[] = {" ", "\r\n", "\n  ", "\t", "\u00a0", "\ufeff", "\""};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 500; round++) {
        g_autofree char *text = make_token(round % 2 ? "192.0.2.17" : "2001:db8::17");
        g_autoptr(GString) pasted = g_string_new(NULL);
        g_autoptr(GError) error = NULL;

        for (const char *at = text; *at != '\0'; g_string_append_c(pasted, *at++)) {
            if (g_rand_int_range(rand, 0, 20) == 0)
                g_string_append(pasted, padding[g_rand_int_range(rand, 0, G_N_ELEMENTS(padding))]);
        }

        g_autoptr(CroftJoinToken) token = croft_join_token_parse(pasted->str, &error);
        croft_assert_ok(token, error);
        g_autofree char *again = croft_join_token_format(token);
        ck_assert_str_eq(again, text);
    }
}
END_TEST

START_TEST(no_part_of_a_token_passes_for_one)
{
    g_autofree char *text = make_token("192.0.2.17");
    g_autoptr(GError) error = NULL;

    for (gsize length = 0; length < strlen(text); length++) {
        g_autofree char *start = g_strndup(text, length);

        ck_assert_ptr_null(croft_join_token_parse(start, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST,
                           length < strlen("croft1") ? "not a token" : "cut short");
        ck_assert_ptr_null(croft_join_token_parse(text + length + 1, NULL));
    }
}
END_TEST

static GTlsCertificate *make_chain(const char *authority, const char *key)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = croft_identity_make(authority, key, "one", "2001:db8::1", &error);

    croft_assert_ok(text, error);
    return g_tls_certificate_new_from_pem(text, -1, NULL);
}

START_TEST(a_certificate_is_for_its_name_and_address_alone)
{
    g_autofree char *key = NULL, *text = croft_authority_make(&key, NULL);
    g_autoptr(GTlsCertificate) authority = g_tls_certificate_new_from_pem(text, -1, NULL);
    g_autoptr(GTlsCertificate) chain = make_chain(text, key);
    const char *const names[] = {"one.host.croft", "2001:db8::1", "two.host.croft", "2001:db8::2"};

    for (int i = 0; i < 4; i++) {
        g_autoptr(GSocketConnectable) name = g_network_address_new(names[i], 1);

        ck_assert_int_eq(g_tls_certificate_verify(chain, name, authority),
                         i < 2 ? 0 : G_TLS_CERTIFICATE_BAD_IDENTITY);
    }
}
END_TEST

START_TEST(a_pin_fits_only_what_its_authority_signed)
{
    g_autofree char *key = NULL, *text = croft_authority_make(&key, NULL);
    g_autofree char *other_key = NULL, *other_text = croft_authority_make(&other_key, NULL);
    g_autoptr(GTlsCertificate) authority = g_tls_certificate_new_from_pem(text, -1, NULL);
    g_autoptr(GTlsCertificate) own = make_chain(text, key);
    g_autoptr(GTlsCertificate) other = make_chain(other_text, other_key);
    g_autofree char *pin = croft_certificate_get_pin(authority), *leaf = NULL;

    g_object_get(other, "certificate-pem", &leaf, NULL);

    g_autoptr(GTlsCertificate) mixed = g_initable_new(
        G_OBJECT_TYPE(own), NULL, NULL, "certificate-pem", leaf, "issuer", authority, NULL);
    ck_assert(croft_certificate_has_pin(own, pin));
    ck_assert(!croft_certificate_has_pin(other, pin));
    ck_assert_ptr_nonnull(g_tls_certificate_get_issuer(mixed));
    ck_assert(!croft_certificate_has_pin(mixed, pin));
    ck_assert_ptr_null(croft_identity_make(text, other_key, "one", "192.0.2.1", NULL));
}
END_TEST

START_TEST(a_certificate_is_renewed_only_when_it_must_be)
{
    CroftMembership membership = {.name = "one", .address = "192.0.2.1"};
    g_autofree char *key = NULL, *authority = croft_authority_make(&key, NULL);
    gboolean first = FALSE, second = FALSE;

    ck_assert(croft_cluster_file_write(CROFT_AUTHORITY_FILE, authority, NULL));
    ck_assert(croft_cluster_file_write(CROFT_AUTHORITY_KEY_FILE, key, NULL));
    ck_assert(croft_cluster_files_renew(&membership, &first, NULL) && first);
    ck_assert(croft_cluster_files_renew(&membership, &second, NULL) && !second);

    g_autofree char *identity = croft_cluster_file_read(CROFT_IDENTITY_FILE, NULL);
    ck_assert(croft_certificate_lasts(identity, CROFT_IDENTITY_LIFE - G_TIME_SPAN_HOUR));
    ck_assert(!croft_certificate_lasts(identity, CROFT_IDENTITY_LIFE + G_TIME_SPAN_HOUR));
}
END_TEST

START_TEST(a_damaged_membership_is_not_taken_for_none)
{
    CroftMembership saved = {.name = "one",
                             .id = "1",
                             .address = "192.0.2.1",
                             .secret = "2",
                             .etcd_urls = (char *[]){"https://192.0.2.1:7472", NULL},
                             .has_own_etcd = TRUE};
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(croft_membership_load(&error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "no cluster");
    croft_assert_ok(croft_cluster_files_save(&saved, &error), error);

    g_autoptr(CroftMembership) loaded = croft_membership_load(&error);
    croft_assert_ok(loaded, error);
    ck_assert_str_eq(loaded->etcd_urls[0], saved.etcd_urls[0]);
    ck_assert_str_eq(loaded->etcd_identity, loaded->identity);

    const char *const damaged[] = {"", "[]", "{\"version\":1}", "{\"version\":2}"};
    for (gsize i = 0; i < G_N_ELEMENTS(damaged); i++) {
        ck_assert(croft_cluster_file_write(CROFT_MEMBERSHIP_FILE, damaged[i], NULL));
        ck_assert_ptr_null(croft_membership_load(&error));
        croft_assert_error(error, CROFT_ERROR_INTERNAL, CROFT_MEMBERSHIP_FILE);
    }
}
END_TEST

START_TEST(hosts_may_be_one_release_apart)
{
    static const struct {
        const char *one, *other;
        gboolean fit;
    } pairs[] = {
        {"0.2.0", "0.2.9", TRUE},  {"0.2.0", "0.3.1", TRUE},  {"0.9.0", "0.10.0", TRUE},
        {"0.7.0", "1.0.2", TRUE},  {"0.2.0", "0.4.0", FALSE}, {"0.7.0", "1.1.0", FALSE},
        {"1.0.0", "3.0.0", FALSE}, {"0.2.0", "next", FALSE},  {"0.2.0", NULL, FALSE},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(pairs); i++) {
        ck_assert_int_eq(croft_releases_are_compatible(pairs[i].one, pairs[i].other), pairs[i].fit);
        ck_assert_int_eq(croft_releases_are_compatible(pairs[i].other, pairs[i].one), pairs[i].fit);
    }
}
END_TEST

static GVariant *describe(const char *text)
{
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    croft_settings_init(&settings);
    croft_assert_ok(croft_settings_apply(&settings, "test", text, strlen(text), &error), error);
    return g_variant_ref_sink(croft_settings_describe_shared(&settings));
}

START_TEST(a_difference_in_settings_is_shown_as_the_lines_that_end_it)
{
    g_autoptr(GVariant) plain = describe("PoolSize=3\nDefaultIdleStop=1800s");
    g_autoptr(GVariant) other = describe("Subnet=10.9.0.0/16\nPriceTiny=0.07\nOwnerMemory=1T\n"
                                         "DefaultTTL=2h\nDefaultSize=small\nDefaultIdleStop=off");
    g_autoptr(GVariant) defaults = describe("");
    g_autofree char *json = croft_json_format(other);
    g_autoptr(GVariant) sent = croft_json_parse(json, strlen(json), 100, NULL);
    g_autofree char *differences = croft_settings_compare_shared(sent, plain);

    ck_assert_ptr_null(croft_settings_compare_shared(plain, defaults));
    ck_assert_str_eq(differences, "DefaultSize=small, DefaultIdleStop=off, DefaultTTL=7200, "
                                  "Subnet=10.9.0.0/16, OwnerMemory=1099511627776, PriceTiny=0.07");

    g_autoptr(GVariant) mended = describe(g_strdelimit(differences, ",", '\n'));
    ck_assert_ptr_null(croft_settings_compare_shared(other, mended));
}
END_TEST

START_TEST(an_address_must_be_one_of_this_host)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *own = croft_host_address_check("127.0.0.1", &error);
    g_autofree char *url = croft_host_address_to_url("2001:db8::1", 7472);

    ck_assert_pstr_eq(own, "127.0.0.1");
    ck_assert_str_eq(url, "https://[2001:db8::1]:7472");
    ck_assert_ptr_null(croft_host_address_check("0.0.0.0", &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "not a host's IP address");
    ck_assert_ptr_null(croft_host_address_check("one.example", &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "not a host's IP address");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    set_up, tear_down, a_token_survives_pasting, no_part_of_a_token_passes_for_one,
    a_certificate_is_for_its_name_and_address_alone, a_pin_fits_only_what_its_authority_signed,
    a_certificate_is_renewed_only_when_it_must_be, a_damaged_membership_is_not_taken_for_none,
    hosts_may_be_one_release_apart, a_difference_in_settings_is_shown_as_the_lines_that_end_it,
    an_address_must_be_one_of_this_host)
