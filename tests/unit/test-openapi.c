/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The API's description lists the error codes, which common/error.c defines. */
#include "common/json.h"
#include "support/suite.h"

START_TEST(the_document_has_the_error_table)
{
    const char *const steps[] = {"components", "schemas", "Error", "properties", "code", "enum"};
    g_autofree char *path = g_build_filename(g_getenv("CROFT_BUILD_DIR"), "api/openapi.json", NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) node = NULL;
    g_autofree char *json = NULL;
    gsize length;

    croft_assert_ok(g_file_get_contents(path, &json, &length, &error), error);
    croft_assert_ok(node = croft_json_parse(json, length, G_MAXUINT, &error), error);
    for (gsize i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(GVariant) parent = node;

        node = g_variant_lookup_value(parent, steps[i], NULL);
        ck_assert_ptr_nonnull(node);
    }
    ck_assert_uint_eq(g_variant_n_children(node), CROFT_N_ERRORS);
    for (CroftError code = 0; code < CROFT_N_ERRORS; code++) {
        g_autoptr(GVariant) name = NULL;

        g_variant_get_child(node, code, "v", &name);
        ck_assert_str_eq(g_variant_get_string(name, NULL), croft_error_lookup(code)->code);
    }
}
END_TEST

CROFT_TEST_MAIN(the_document_has_the_error_table)
