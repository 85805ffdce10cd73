/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/membership.h"
#include "common/confirm.h"
#include "common/file.h"
#include "common/names.h"
#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

static char *kernel;
static gboolean yes;

const GOptionEntry croftctl_image_rm_flags[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Ask no question")},
    {NULL},
};

const GOptionEntry croftctl_image_import_flags[] = {
    {"kernel", 0, 0, G_OPTION_ARG_STRING, &kernel,
     N_("Give a root or a container image the kernel of this one"), N_("IMAGE")},
    {NULL},
};

/* The fields that ListImages of croft-machined also has. The rest is internal to the store. */
static GVariant *summarize(GVariant *item)
{
    static const char *const fields[] = {"name", "id", "createdAt", "size", "diskUsed"};
    GVariantBuilder summary = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autoptr(GVariant) value = g_variant_lookup_value(item, fields[i], NULL);
        if (value != NULL)
            g_variant_builder_add(&summary, "{sv}", fields[i], value);
    }
    return g_variant_builder_end(&summary);
}

/* The names are then the cluster's, which croft-machined knows and the store does not. */
static gboolean is_member(void)
{
    g_autofree char *path = croft_path(CROFT_CLUSTER_DIR "/" CROFT_MEMBERSHIP_FILE);

    return access(path, F_OK) == 0;
}

static gboolean publish(GError **error)
{
    g_autoptr(GVariant) reply = croftctl_call_machined("PublishImages", "", error);

    g_prefix_error(error, _("The image is on this host, and the others get it later: "));
    return reply != NULL;
}

static GVariant *list_images(GError **error)
{
    if (is_member())
        return croftctl_call_machined("ListSharedImages", "aa{sv}", error);

    g_autoptr(GVariant) reply =
        croftctl_call_snapshotd("ListImages", NULL, NULL, "(aa{sv})", error);
    return reply != NULL ? g_variant_get_child_value(reply, 0) : NULL;
}

gboolean croftctl_image_add(const char *name, int archive, GError **error)
{
    g_autoptr(GUnixFDList) fds = g_unix_fd_list_new();
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);

    if (kernel != NULL)
        g_variant_dict_insert(&options, "kernel", "s", kernel);
    if (g_unix_fd_list_append(fds, archive, error) < 0)
        return FALSE;
    croftctl_print_progress(_("Importing the image..."));

    g_autoptr(GVariant) reply = croftctl_call_snapshotd(
        "ImportImage", g_variant_new("(sh@a{sv})", name, 0, g_variant_dict_end(&options)), fds,
        "(a{sv})", error);
    if (reply == NULL || (is_member() && !publish(error)))
        return FALSE;

    g_autoptr(GVariant) item = g_variant_get_child_value(reply, 0);
    g_autoptr(GVariant) image = g_variant_ref_sink(summarize(item));
    g_autofree char *used = croftctl_format_field(image, "diskUsed", CROFTCTL_BYTES);
    if (croftctl_prints_json())
        croftctl_print_object("image", image);
    else
        g_print(_("Added image %s (%s).\n"), name, used);
    return TRUE;
}

static int open_archive(const char *path, GError **error)
{
    croft_autofd int fd = g_str_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                 : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int cause = errno;
    g_autofree char *quoted = croft_quote(path);
    struct stat info;

    if (fd < 0)
        croft_fail(error, cause == EACCES ? CROFT_ERROR_FORBIDDEN : CROFT_ERROR_NOT_FOUND,
                   _("Cannot open %s: %s"), quoted, g_strerror(cause));
    else if (isatty(fd) || (fstat(fd, &info) == 0 && S_ISDIR(info.st_mode)))
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not a file: give a tar archive"),
                   quoted);
    else
        return g_steal_fd(&fd);
    return -1;
}

int croftctl_image_import(char **operands, GError **error)
{
    if (!croft_name_check("image", operands[0], error))
        return EXIT_FAILURE;

    croft_autofd int archive = open_archive(operands[1], error);
    return archive >= 0 && croftctl_image_add(operands[0], archive, error) ? EXIT_SUCCESS
                                                                           : EXIT_FAILURE;
}

int croftctl_image_list(char **operands, GError **error)
{
    static const CroftctlColumn columns[] = {
        {N_("NAME"), "name"},
        {N_("ID"), "id"},
        {N_("SIZE"), "size", CROFTCTL_BYTES},
        {N_("USED"), "diskUsed", CROFTCTL_BYTES},
        {N_("CREATED"), "createdAt"},
        {NULL},
    };
    g_autoptr(GVariant) items = list_images(error);

    if (items == NULL)
        return EXIT_FAILURE;

    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    for (gsize i = 0; i < g_variant_n_children(items); i++) {
        g_autoptr(GVariant) item = g_variant_get_child_value(items, i);
        g_variant_builder_add_value(&list, summarize(item));
    }

    g_autoptr(GVariant) images = g_variant_ref_sink(g_variant_builder_end(&list));
    if (croftctl_prints_json())
        croftctl_print_list("images", images);
    else if (g_variant_n_children(images) == 0)
        g_print(_("There are no images: \"croftctl image build\" makes them.\n"));
    else
        croftctl_print_table(columns, images);
    return EXIT_SUCCESS;
}

int croftctl_image_rm(char **operands, GError **error)
{
    const char *name = operands[0];
    g_autofree char *question = g_strdup_printf(_("Delete %s for good?"), name);

    if (!croft_name_check("image", name, error) ||
        (!yes && !croftctl_prints_json() && !croft_confirm(question, error)))
        return EXIT_FAILURE;

    g_autoptr(GVariant) reply =
        is_member()
            ? croftctl_call_machined_with("Manager", "RemoveSharedImage",
                                          g_variant_new("(sa{sv})", name, NULL), "", error)
            : croftctl_call_snapshotd("RemoveImage", g_variant_new("(s)", name), NULL, "()", error);
    if (reply == NULL)
        return EXIT_FAILURE;

    g_autoptr(GVariant) removed = g_variant_ref_sink(g_variant_new_parsed("{'name': <%s>}", name));
    if (croftctl_prints_json())
        croftctl_print_object("removed", removed);
    else
        g_print(_("Removed image %s.\n"), name);
    return EXIT_SUCCESS;
}
