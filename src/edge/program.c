/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "edge/program.h"

#include <glib/gi18n.h>

char *croft_edge_program_run(const char *const *argv, GError **error)
{
    g_autofree char *output = NULL, *errors = NULL;
    g_autoptr(GError) cause = NULL;
    int status;

    if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &errors,
                      &status, &cause)) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("%s: install the package %s"), cause->message,
                   argv[0]);
        return NULL;
    }
    if (!g_spawn_check_wait_status(status, NULL)) {
        g_autofree char *shown = g_utf8_make_valid(g_strstrip(errors), -1);

        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s said: %s"), argv[0], shown);
        return NULL;
    }
    return g_steal_pointer(&output);
}

gboolean croft_edge_program_succeeds(const char *const *argv, GError **error)
{
    g_autofree char *output = croft_edge_program_run(argv, error);

    return output != NULL;
}
