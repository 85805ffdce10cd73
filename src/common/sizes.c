/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/sizes.h"

#include <glib/gi18n.h>

static const struct {
    const char *name;
    CroftSize size;
} named[] = {
    {"tiny", {1, 1 * CROFT_GIB, 10 * CROFT_GIB}},
    {"small", {2, 4 * CROFT_GIB, 20 * CROFT_GIB}},
    {"default", {4, 8 * CROFT_GIB, 40 * CROFT_GIB}},
    {"large", {8, 16 * CROFT_GIB, 80 * CROFT_GIB}},
    {"xlarge", {16, 32 * CROFT_GIB, 160 * CROFT_GIB}},
};

gboolean croft_size_from_name(const char *name, CroftSize *size, GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(named); i++) {
        if (g_ascii_strcasecmp(named[i].name, name) == 0) {
            *size = named[i].size;
            return TRUE;
        }
    }

    g_autofree char *quoted = croft_quote(name);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is not a size: use tiny, small, default, large or xlarge"), quoted);
}

const char *croft_size_name(const CroftSize *size)
{
    for (gsize i = 0; i < G_N_ELEMENTS(named); i++) {
        if (memcmp(&named[i].size, size, sizeof *size) == 0)
            return named[i].name;
    }
    return "custom";
}

char **croft_size_names(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    for (gsize i = 0; i < G_N_ELEMENTS(named); i++)
        g_strv_builder_add(names, named[i].name);
    return g_strv_builder_end(names);
}
