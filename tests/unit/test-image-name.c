/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/limits.h"
#include "common/image-name.h"
#include "support/suite.h"

#define DIGEST "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

START_TEST(names_are_read_as_docker_reads_them)
{
    static const char *const cases[][3] = {
        {"python", "python", "docker.io"},
        {"python:latest", "python", "docker.io"},
        {"index.docker.io/library/python:3.12", "python:3.12", "docker.io"},
        {"library/a/b", "library/a/b", "docker.io"},
        {"docker.io/a.b/c", "docker.io/a.b/c", "docker.io"},
        {"team/task__one-x.y:V_1", "team/task__one-x.y:V_1", "docker.io"},
        {"Example.org:5000/library/app:latest", "example.org:5000/library/app", "example.org:5000"},
        {"localhost/app", "localhost/app", "localhost"},
        {"localhost:5000", "localhost:5000", "docker.io"},
        {"[fd00::1]:443/app:1" DIGEST, "[fd00::1]:443/app" DIGEST, "[fd00::1]:443"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *key = croft_image_name_key(cases[i][0]);
        g_autofree char *registry = croft_image_name_registry(cases[i][0]);

        ck_assert_msg(croft_image_name_check(cases[i][0], NULL), "%s", cases[i][0]);
        ck_assert_str_eq(key, cases[i][1]);
        ck_assert_str_eq(registry, cases[i][2]);
    }
}
END_TEST

START_TEST(other_text_is_refused)
{
    g_autofree char *long_name = g_strnfill(CROFT_IMAGE_NAME_MAX + 1, 'a');
    const char *cases[] = {"",       "App",         "-a",     "a/",
                           "/a",     "a//b",        "a:",     "a:-1",
                           "a\n",    "a b",         "a___b",  "../a",
                           "a@sha1", "caf\xc3\xa9", "a:\xff", "https://a.b/c",
                           long_name};

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_msg(!croft_image_name_check(cases[i], &error), "%s", cases[i]);
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "as Docker does");
    }
}
END_TEST

START_TEST(a_key_is_a_name_for_the_same_image)
{
    static const char *const parts[] = {"a", "b1", "library/", "docker.io/", "localhost/",
                                        "/", ".",  ":",        ":latest",    "-",
                                        "_", "X",  ":5000/",   DIGEST};
    g_autoptr(GRand) rand = croft_test_rand_new();
    guint valid = 0;

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) name = g_string_new(NULL);

        for (int left = g_rand_int_range(rand, 1, 6); left > 0; left--)
            g_string_append(name, parts[g_rand_int_range(rand, 0, G_N_ELEMENTS(parts))]);
        if (!croft_image_name_check(name->str, NULL))
            continue;

        g_autofree char *key = croft_image_name_key(name->str);
        g_autofree char *again = croft_image_name_key(key);
        g_autofree char *registry = croft_image_name_registry(name->str);
        g_autofree char *of_key = croft_image_name_registry(key);
        ck_assert_msg(croft_image_name_check(key, NULL), "%s", name->str);
        ck_assert_str_eq(again, key);
        ck_assert_str_eq(of_key, registry);
        valid++;
    }
    ck_assert_uint_gt(valid, 200);
}
END_TEST

START_TEST(a_registry_may_be_given_as_its_url)
{
    static const char *const cases[][2] = {
        {"https://index.docker.io/v1/", "docker.io"},
        {"GHCR.io", "ghcr.io"},
        {"https://example.org:5000/", "example.org:5000"},
        {"http://example.org", NULL},
        {"example.org/team", NULL},
        {"me:secret@example.org", NULL},
        {"", NULL},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *registry = croft_registry_parse(cases[i][0], NULL);

        ck_assert_pstr_eq(registry, cases[i][1]);
    }
}
END_TEST

CROFT_TEST_MAIN(names_are_read_as_docker_reads_them, other_text_is_refused,
                a_key_is_a_name_for_the_same_image, a_registry_may_be_given_as_its_url)
