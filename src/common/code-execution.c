/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/code-execution.h"

void croft_execution_clear(CroftExecution *execution)
{
    for (gsize i = 0; i < G_N_ELEMENTS(execution->streams); i++)
        g_clear_pointer(&execution->streams[i], g_byte_array_unref);
    g_clear_pointer(&execution->results, g_ptr_array_unref);
}

static GVariant *to_text(GByteArray *bytes)
{
    if (g_utf8_validate_len((const char *)bytes->data, bytes->len, NULL))
        return g_variant_new_take_string(g_strndup((const char *)bytes->data, bytes->len));
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes->data, bytes->len, 1);
}

static GVariant *describe(const CroftExecution *execution, GVariant *end)
{
    GVariantBuilder all = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    g_variant_builder_add(&all, "{sv}", "stdout", to_text(execution->streams[0]));
    g_variant_builder_add(&all, "{sv}", "stderr", to_text(execution->streams[1]));
    g_variant_builder_add(&all, "{sv}", "results",
                          g_variant_new_array(G_VARIANT_TYPE_VARDICT,
                                              (GVariant **)execution->results->pdata,
                                              execution->results->len));
    for (gsize i = 0; i < g_variant_n_children(end); i++) {
        g_autoptr(GVariant) member = g_variant_get_child_value(end, i);

        g_variant_builder_add_value(&all, member);
    }
    return g_variant_builder_end(&all);
}

GVariant *croft_execution_add(CroftExecution *execution, CroftCodeType type, GVariant *value)
{
    if (execution->results == NULL) {
        execution->results = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
        for (gsize i = 0; i < G_N_ELEMENTS(execution->streams); i++)
            execution->streams[i] = g_byte_array_sized_new(1);
    }
    if (type == CROFT_CODE_STDOUT || type == CROFT_CODE_STDERR) {
        gsize size;
        const char *text = croft_code_get_text(value, &size);

        g_byte_array_append(execution->streams[type - CROFT_CODE_STDOUT], (const guint8 *)text,
                            size);
    } else if (type == CROFT_CODE_RESULT) {
        g_ptr_array_add(execution->results, g_variant_ref(value));
    }
    return type == CROFT_CODE_END ? describe(execution, value) : NULL;
}
