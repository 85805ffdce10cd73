/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/link.h"

#include "machine/node/systemd.h"

gboolean croft_link_unit_start(CroftHost *host, const char *machine, GError **error)
{
    g_autofree char *unit = g_strdup_printf("croft-link@%s.service", machine);

    return croft_unit_start(host, unit, error);
}

void croft_link_unit_stop(CroftHost *host, const char *machine)
{
    static const char *const kinds[] = {"socket", "service"};

    for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *unit = g_strdup_printf("croft-link@%s.%s", machine, kinds[i]);
        g_autoptr(GError) error = NULL;

        if (!croft_unit_stop(host, unit, &error))
            g_debug("%s was not stopped: %s", unit, error->message);
    }
}
