/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <stdlib.h>

#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

int croftctl_gc(char **operands, GError **error)
{
    g_autoptr(GVariant) result = croftctl_call_machined("Collect", "a{sv}", error);
    gint64 items = 0;

    if (result == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json()) {
        croftctl_print_object("collected", result);
        return EXIT_SUCCESS;
    }

    g_autofree char *bytes = croftctl_format_field(result, "bytes", CROFTCTL_BYTES);
    g_variant_lookup(result, "items", "x", &items);
    g_print(
        ngettext("Removed %d item, and freed %s.\n", "Removed %d items, and freed %s.\n", items),
        (int)items, bytes);
    return EXIT_SUCCESS;
}
