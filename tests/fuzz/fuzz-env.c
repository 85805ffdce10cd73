/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Env files. What was read must read the same when it is written out again. */
#include "client/env-file.h"
#include "common/names.h"
#include "fuzz/support.h"

static GHashTable *variables_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void write_assignment(gpointer name, gpointer value, gpointer text)
{
    g_assert_true(croft_variable_name_is_valid(name) && g_utf8_validate(value, -1, NULL));
    g_string_append_printf(text, "%s=\"", (char *)name);
    for (const char *at = value; *at != '\0'; at++) {
        if (strchr("\"\\\r", *at) != NULL)
            g_string_append_c(text, '\\');
        g_string_append_c(text, *at == '\r' ? 'r' : *at);
    }
    g_string_append(text, "\"\r\n");
}

static void assert_held(gpointer name, gpointer value, gpointer variables)
{
    g_assert_cmpstr(g_hash_table_lookup(variables, name), ==, value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GHashTable) first = variables_new();
    g_autoptr(GHashTable) second = variables_new();
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    gboolean parsed = croft_env_file_parse((const char *)data, size, first, &error);

    fuzz_assert_outcome(parsed, error);
    g_assert_true(parsed || g_str_has_prefix(error->message, "line "));
    g_hash_table_foreach(first, write_assignment, text);
    g_assert_true(croft_env_file_parse(text->str, text->len, second, NULL) || !parsed);
    if (parsed)
        g_hash_table_foreach(first, assert_held, second);
    return 0;
}
