/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/paths.h"

char *croft_path(const char *format, ...)
{
    const char *root = g_getenv("CROFT_ROOT");
    GString *path = g_string_new(root);
    va_list args;

    va_start(args, format);
    g_string_append_vprintf(path, format, args);
    va_end(args);
    return g_string_free(path, FALSE);
}
