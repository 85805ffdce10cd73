/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/folder.h"

#include <glib/gi18n.h>
#include <pwd.h>
#include <stdio.h>

#include "channel/assignment.h"

#define TEXT_BYTES_MAX (8 << 20)

static gboolean append(gint64 offset, const guint8 *bytes, gsize length, gpointer text,
                       GError **error)
{
    g_string_append_len(text, (const char *)bytes, (gssize)length);
    return TRUE;
}

/* As for the agent, a file that cannot be read is an empty one. */
static char *read_text(CroftFilesystem *filesystem, const char *path)
{
    GString *text = g_string_new(NULL);
    CroftNode node;

    if (croft_filesystem_resolve(filesystem, path, &node, NULL) &&
        LINUX_S_ISREG(node.inode.i_mode) && croft_node_size(&node) <= TEXT_BYTES_MAX &&
        !croft_filesystem_read(filesystem, &node, (CroftByteRange){0, croft_node_size(&node)},
                               append, text, NULL))
        g_string_truncate(text, 0);
    return g_string_free(text, FALSE);
}

static char *find_home(CroftFilesystem *filesystem, const char *user, GError **error)
{
    g_autofree char *text = read_text(filesystem, "/etc/passwd");
    FILE *file = fmemopen(text, strlen(text), "r");
    char *home = NULL;

    for (struct passwd *entry; home == NULL && file != NULL && (entry = fgetpwent(file)) != NULL;) {
        g_autofree char *number = g_strdup_printf("%u", entry->pw_uid);

        if (g_str_equal(entry->pw_name, user) || g_str_equal(number, user))
            home = g_strdup(entry->pw_dir != NULL ? entry->pw_dir : "/");
    }
    if (file != NULL)
        fclose(file);
    if (home != NULL)
        return home;
    /* So that files can be rescued from a disk whose /etc/passwd is broken. */
    if (g_str_equal(user, "root"))
        return g_strdup("/root");
    if (g_str_equal(user, CROFT_DEFAULT_USER))
        return g_strdup("/home/" CROFT_DEFAULT_USER);

    g_autofree char *quoted = croft_quote(user);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The sandbox has no user %s"), quoted);
    return NULL;
}

static char *join(const char *home, const char *folder, const char *path)
{
    if (path[0] == '~' && (path[1] == '/' || path[1] == '\0'))
        return g_strconcat("/", home, path + 1, NULL);
    return g_strconcat("/", path[0] == '/' ? "" : folder, "/", path, NULL);
}

static gboolean is_folder(CroftFilesystem *filesystem, const char *path)
{
    CroftNode node;

    return strlen(path) <= CROFT_PATH_BYTES_MAX &&
           croft_filesystem_resolve(filesystem, path, &node, NULL) &&
           LINUX_S_ISDIR(node.inode.i_mode);
}

char *croft_folder_locate(CroftFilesystem *filesystem, const char *user, const char *path,
                          GError **error)
{
    if (path[0] == '/')
        return g_strdup(path);

    g_autofree char *variables = read_text(filesystem, CROFT_IMAGE_ENV_FILE);
    const char *image_user = CROFT_DEFAULT_USER, *image_folder = "~";
    for (char *rest = variables, *entry; (entry = croft_assignment_next(&rest)) != NULL;) {
        if (g_str_has_prefix(entry, CROFT_IMAGE_USER "="))
            image_user = strchr(entry, '=') + 1;
        else if (g_str_has_prefix(entry, CROFT_IMAGE_FOLDER "="))
            image_folder = strchr(entry, '=') + 1;
    }

    g_autofree char *home = find_home(filesystem, user[0] != '\0' ? user : image_user, error);
    if (home == NULL)
        return NULL;
    if (strlen(home) > CROFT_PATH_BYTES_MAX) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s", g_strerror(ENAMETOOLONG));
        return NULL;
    }

    g_autofree char *folder = join(home, home, image_folder);
    const char *start = is_folder(filesystem, folder) ? folder
                        : is_folder(filesystem, home) ? home
                                                      : "/";
    return join(home, start, path);
}
