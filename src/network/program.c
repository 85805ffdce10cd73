/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/program.h"

#include <sched.h>

#include "network/namespace.h"

static void enter_in_child(gpointer netns)
{
    if (setns(GPOINTER_TO_INT(netns), CLONE_NEWNET) < 0)
        _exit(EXIT_FAILURE);
}

/* Foreign rules may have comments in any encoding. */
static char *to_text(GBytes *bytes)
{
    gsize size;
    const char *data = g_bytes_get_data(bytes, &size);

    return g_utf8_make_valid(size > 0 ? data : "", (gssize)size);
}

char *croft_namespace_run(int netns, const char *const *argv, const char *input, GError **error)
{
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                                  G_SUBPROCESS_FLAGS_STDERR_PIPE);
    g_autoptr(GBytes) bytes = g_bytes_new_static(input, strlen(input));
    g_autoptr(GBytes) output = NULL;
    g_autoptr(GBytes) errors = NULL;

    if (netns != CROFT_NAMESPACE_HOST)
        g_subprocess_launcher_set_child_setup(launcher, enter_in_child, GINT_TO_POINTER(netns),
                                              NULL);

    g_autoptr(GSubprocess) child = g_subprocess_launcher_spawnv(launcher, argv, error);
    if (child == NULL || !g_subprocess_communicate(child, bytes, NULL, &output, &errors, error))
        return NULL;
    if (g_subprocess_get_successful(child))
        return to_text(output);

    g_autofree char *message = to_text(errors);
    croft_fail(error, CROFT_ERROR_INTERNAL, "%s failed: %.1000s", argv[0], g_strchomp(message));
    return NULL;
}
