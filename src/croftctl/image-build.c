/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <stdlib.h>

#include "common/file.h"
#include "common/names.h"
#include "common/settings.h"
#include "croftctl/call.h"
#include "croftctl/verbs.h"

#define BUILDER "croft-build-image"
#define BUILDER_IMAGE "builder"

static char *distribution;

const GOptionEntry croftctl_image_build_flags[] = {
    {"distribution", 0, 0, G_OPTION_ARG_STRING, &distribution,
     N_("In place of the recipe's: debian-12, debian-13 or ubuntu-24.04"), N_("NAME")},
    {NULL},
};

static gboolean pass_signal_on(gpointer builder)
{
    g_subprocess_send_signal(builder, SIGTERM);
    return G_SOURCE_CONTINUE;
}

static void note_end(GObject *builder, GAsyncResult *result, gpointer ended)
{
    *(gboolean *)ended = TRUE;
}

/* A signal ends only the builder, so that the builder's output is removed. */
static gboolean run_builder(const char *recipe, const char *output, GError **error)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    g_autofree char *found = g_find_program_in_path(BUILDER);
    const char *program = found != NULL ? found : BINDIR "/" BUILDER;
    g_autoptr(GSubprocess) builder =
        distribution != NULL
            ? g_subprocess_new(G_SUBPROCESS_FLAGS_NONE, error, program, "--distribution",
                               distribution, recipe, output, NULL)
            : g_subprocess_new(G_SUBPROCESS_FLAGS_NONE, error, program, recipe, output, NULL);
    guint watches[G_N_ELEMENTS(signals)];
    gboolean ended = FALSE;

    if (builder == NULL)
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(signals); i++)
        watches[i] = g_unix_signal_add(signals[i], pass_signal_on, builder);
    g_subprocess_wait_async(builder, NULL, note_end, &ended);
    while (!ended)
        g_main_context_iteration(NULL, TRUE);
    for (gsize i = 0; i < G_N_ELEMENTS(signals); i++)
        g_source_remove(watches[i]);
    return g_subprocess_get_successful(builder) ||
           croft_fail(error, CROFT_ERROR_INTERNAL,
                      _("The image was not built: the messages of %s above say why"), BUILDER);
}

/* Returns the archive, open and already unlinked. */
static int build(const char *recipe, GError **error)
{
    /* /tmp is often in memory, and an image is large. */
    const char *parent = g_getenv("TMPDIR") != NULL ? g_getenv("TMPDIR") : "/var/tmp";
    g_autofree char *folder = g_build_filename(parent, "croftctl-XXXXXX", NULL);

    if (g_mkdtemp(folder) == NULL) {
        croft_fail_errno(error, _("Cannot make a folder in %s"), parent);
        return -1;
    }

    g_autofree char *output = g_build_filename(folder, "image.tar", NULL);
    croft_autofd int archive =
        run_builder(recipe, output, error) ? croft_file_open(output, O_RDONLY, 0, error) : -1;
    return croft_file_remove_tree(folder, archive >= 0 ? error : NULL) ? g_steal_fd(&archive) : -1;
}

static gboolean build_and_add(const char *name, const char *recipe, GError **error)
{
    if (!croft_name_check("image", name, error))
        return FALSE;

    /* Better to be refused now than after minutes of building. */
    g_autoptr(GVariant) images =
        croftctl_call_snapshotd("ListImages", NULL, NULL, "(aa{sv})", error);
    if (images == NULL)
        return FALSE;

    croft_autofd int archive = build(recipe, error);
    return archive >= 0 && croftctl_image_add(name, archive, error);
}

static gboolean build_what_a_host_needs(GError **error)
{
    CroftSettings settings;

    if (!croft_settings_load(&settings, error) ||
        !build_and_add(settings.default_image, settings.default_image, error))
        return FALSE;
    /* The builder works with its own distribution's buildah alone. */
    g_clear_pointer(&distribution, g_free);
    return build_and_add(BUILDER_IMAGE, BUILDER_IMAGE, error);
}

int croftctl_image_build(char **operands, GError **error)
{
    const char *name = operands[0];
    gboolean built = name == NULL
                         ? build_what_a_host_needs(error)
                         : build_and_add(name, operands[1] != NULL ? operands[1] : name, error);

    return built ? EXIT_SUCCESS : EXIT_FAILURE;
}
