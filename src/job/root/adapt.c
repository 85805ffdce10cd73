/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes a root that was meant for a container, or for another machine, fit for a sandbox. */
#include <glib/gi18n.h>

#include "channel/assignment.h"
#include "job/filesystem.h"
#include "job/root/root.h"

#define UNITS "/etc/systemd/system/"

static const struct {
    const char *path;
    guint32 permissions;
} folders[] = {
    {"/dev", 0755},      {"/etc", 0755},           {"/proc", 0555},
    {"/run", 0755},      {"/sys", 0555},           {"/tmp", 01777},
    {"/var/tmp", 01777}, {"/etc/profile.d", 0755}, {"/lost+found", 0700},
};

static const char *const written[][2] = {
    /* Empty, not absent: systemd then does not treat the boot as the first. */
    {"/etc/machine-id", ""},
    {"/etc/resolv.conf", ""},
    {"/etc/hostname", "croft\n"},
    /* It names the disks of another machine. */
    {"/etc/fstab", ""},
};

/* Marks of a container, and what must differ between sandboxes. */
static const char *const removed[] = {
    "/.dockerenv",
    "/run/.containerenv",
    "/var/lib/dbus/machine-id",
    "/var/lib/systemd/random-seed",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ecdsa_key.pub",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_ed25519_key.pub",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_rsa_key.pub",
};

/* They would wait for a person, a device or a DHCP server, or undo what the agent sets up. */
static const char *const masked[] = {
    "getty.target",
    "serial-getty@.service",
    "systemd-firstboot.service",
    "systemd-random-seed.service",
    "systemd-networkd.service",
    "systemd-networkd.socket",
    "systemd-networkd-wait-online.service",
    "NetworkManager.service",
    "NetworkManager-wait-online.service",
    "networking.service",
    "cloud-init.target",
};

static gboolean adapt_files(CroftTree *root, GError **error)
{
    croft_tree_begin_layer(root);
    for (gsize i = 0; i < G_N_ELEMENTS(removed); i++)
        croft_tree_hide(root, removed[i], FALSE);
    /* An archive's top folder may have been private where it was made. */
    if (croft_tree_make(root, "/", S_IFDIR | 0755, error) == NULL)
        return FALSE;
    croft_tree_find(root, "/", 0)->uid = croft_tree_find(root, "/", 0)->gid = 0;
    croft_tree_hide(root, "/lost+found", FALSE);
    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (croft_tree_find(root, folders[i].path, S_IFDIR) == NULL &&
            !croft_tree_make(root, folders[i].path, S_IFDIR | folders[i].permissions, error))
            return FALSE;
    }
    for (gsize i = 0; i < G_N_ELEMENTS(written); i++) {
        if (!croft_tree_write_text(root, written[i][0], written[i][1], 0644, error))
            return FALSE;
    }

    /* The agent fills it at each boot, which a link that leads nowhere would prevent. */
    return croft_tree_find(root, "/etc/hosts", S_IFREG) != NULL ||
           croft_tree_write_text(root, "/etc/hosts", "", 0644, error);
}

static gboolean adapt_systemd(CroftTree *root, GError **error)
{
    if (croft_tree_find(root, "/lib/systemd/systemd", S_IFREG) == NULL &&
        croft_tree_find(root, "/usr/lib/systemd/systemd", S_IFREG) == NULL)
        return TRUE;
    for (gsize i = 0; i < G_N_ELEMENTS(masked); i++) {
        g_autofree char *path = g_strconcat(UNITS, masked[i], NULL);

        if (croft_tree_make_symlink(root, path, "/dev/null", error) == NULL)
            return FALSE;
    }
    return TRUE;
}

/* In the one syntax that a shell, systemd and the agent all read alike. */
static void append_variable(GString *text, const char *name, const char *value)
{
    g_string_append_printf(text, "%s=\"", name);
    for (; *value != '\0'; value++) {
        if (strchr(CROFT_ASSIGNMENT_ESCAPED, *value) != NULL)
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value);
    }
    g_string_append(text, "\"\n");
}

static gboolean make_working_folder(CroftTree *root, const char *folder, GError **error)
{
    if (strlen(folder) > CROFT_PATH_BYTES_MAX)
        return croft_tar_refuse(error, _("its working directory is longer than 4095 bytes"));
    return croft_tree_find(root, folder, 0) != NULL ||
           croft_tree_make(root, folder, S_IFDIR | 0755, error) != NULL;
}

static gboolean write_defaults(CroftTree *root, const CroftDefaults *defaults, const char *user,
                               GError **error)
{
    g_autoptr(GString) text = g_string_new("# The image's defaults, version 1.\n");
    g_autoptr(GRegex) assignment = g_regex_new("^[A-Za-z_][A-Za-z0-9_]*=", 0, 0, NULL);

    for (char **entry = defaults->variables; entry != NULL && *entry != NULL; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));

        /* No shell could set the others. */
        if (g_regex_match(assignment, *entry, 0, NULL))
            append_variable(text, name, *entry + strlen(name) + 1);
    }
    append_variable(text, CROFT_IMAGE_USER, user);
    if (defaults->folder != NULL && *defaults->folder != '\0') {
        g_autofree char *folder = g_canonicalize_filename(defaults->folder, "/");

        if (!make_working_folder(root, folder, error))
            return FALSE;
        append_variable(text, CROFT_IMAGE_FOLDER, folder);
    }
    if (text->len > CROFT_IMAGE_ENV_BYTES_MAX)
        return croft_tar_refuse(error, _("its variables take more than 128 KiB"));
    return croft_tree_write_text(root, CROFT_IMAGE_ENV_FILE, text->str, 0644, error);
}

gboolean croft_root_adapt(CroftTree *root, const CroftDefaults *defaults, GError **error)
{
    g_autofree char *user = NULL;

    if (!adapt_files(root, error) || !adapt_systemd(root, error) ||
        (user = croft_accounts_adapt(root, defaults->user, error)) == NULL)
        return FALSE;
    /* A root tarball has no other place in which to bring its own. */
    return (defaults->user == NULL &&
            croft_tree_find(root, CROFT_IMAGE_ENV_FILE, S_IFREG) != NULL) ||
           write_defaults(root, defaults, user, error);
}
