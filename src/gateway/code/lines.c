/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/code/lines.h"

#include <glib/gi18n.h>

#include "common/json.h"

/* @members may be NULL, or floating. */
static void append(GString *lines, const char *type, GVariant *members)
{
    g_autoptr(GVariant) held = members != NULL ? g_variant_ref_sink(members) : NULL;

    croft_json_append_data(lines,
                           croft_json_object_prepend(held, "type", g_variant_new_string(type)));
    g_string_append_c(lines, '\n');
}

static void append_text(GString *lines, const char *stream, GVariant *text)
{
    append(lines, stream,
           g_variant_new_parsed("{'text': %v, 'timestamp': <%x>}", text, g_get_real_time() * 1000));
}

/* E2B gives a string's value without its quotes. */
static GVariant *unquote(GVariant *text)
{
    gsize size;
    const char *bytes = croft_code_get_text(text, &size);

    if (size < 2 || (bytes[0] != '\'' && bytes[0] != '"') || bytes[size - 1] != bytes[0])
        return text;
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes + 1, size - 2, 1);
}

static void append_result(GString *lines, GVariant *result)
{
    GVariantBuilder members = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (gsize i = 0; i < g_variant_n_children(result); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(result, i, "{&sv}", &name, &value);
        g_variant_builder_add(&members, "{sv}", g_str_equal(name, "main") ? "is_main_result" : name,
                              g_str_equal(name, "text") ? unquote(value) : value);
    }
    append(lines, "result", g_variant_builder_end(&members));
}

/* The SDKs have no other place for it. */
static void append_note(GString *lines, const char *note)
{
    append_text(lines, "stderr", g_variant_new_printf("croft: %s\n", note));
}

static void append_end(GString *lines, GVariant *end)
{
    g_autoptr(GVariant) error = g_variant_lookup_value(end, "error", G_VARIANT_TYPE_VARDICT);
    gboolean truncated = FALSE, restarted = FALSE;
    gint64 count = 0;

    g_variant_lookup(end, "truncated", "b", &truncated);
    g_variant_lookup(end, "restarted", "b", &restarted);
    g_variant_lookup(end, "executionCount", "x", &count);
    if (truncated)
        append_note(lines, _("Some output was dropped: write large results to files"));
    if (restarted)
        append_note(lines, _("The context has a new kernel, without the old state"));
    if (count > 0)
        append(lines, "number_of_executions",
               g_variant_new_parsed("{'execution_count': <%x>}", count));
    if (error != NULL)
        append(lines, "error", error);
    append(lines, "end_of_execution", NULL);
}

void croft_e2b_lines_append(GString *lines, CroftCodeType type, GVariant *value)
{
    if (type == CROFT_CODE_STDOUT || type == CROFT_CODE_STDERR)
        append_text(lines, type == CROFT_CODE_STDOUT ? "stdout" : "stderr", value);
    else if (type == CROFT_CODE_RESULT)
        append_result(lines, value);
    else if (type == CROFT_CODE_END)
        append_end(lines, value);
    else
        append(lines, "keepalive", NULL);
}

void croft_e2b_lines_append_failure(GString *lines, const GError *error)
{
    append(lines, "error",
           g_variant_new_parsed("{'name': <'UnexpectedEndOfExecution'>, 'value': <%s>, "
                                "'traceback': <''>}",
                                error->message));
    append(lines, "end_of_execution", NULL);
}
