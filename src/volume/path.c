/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/path.h"

#include <errno.h>
#include <limits.h>

#include "volume/inode.h"

#define LINKS_FOLLOWED_MAX 40

/* Takes the first name off @rest. */
static char *take_name(GString *rest)
{
    gsize length = strcspn(rest->str, "/");
    char *name = g_strndup(rest->str, length);

    g_string_erase(rest, 0, (gssize)(length + strspn(rest->str + length, "/")));
    return name;
}

static int follow(CroftFs *fs, guint64 link, GString *rest)
{
    g_autofree char *target = NULL;
    int result = croft_fs_get_target(fs, link, &target);

    if (result != 0 || target[0] == '/')
        return result != 0 ? result : EXDEV;
    g_string_prepend(g_string_prepend_c(rest, '/'), target);
    return 0;
}

static int look_up(const CroftFsClient *client, const CroftFsWalk *walk, const char *name,
                   gboolean is_last, CroftFsPlace *place)
{
    int result = croft_fs_lookup(client, place->folder, name, &place->inode);

    if (result == ENOENT && !is_last && walk->parents != NULL) {
        place->inode = *walk->parents;
        result = croft_fs_create(client, place->folder, name, &place->inode, NULL);
    }
    place->exists = result == 0;
    return result == ENOENT && is_last ? 0 : result;
}

int croft_fs_resolve(const CroftFsClient *client, const CroftFsWalk *walk, const char *path,
                     CroftFsPlace *place)
{
    g_autoptr(GString) rest = g_string_new(path);
    int result = rest->len < PATH_MAX ? 0 : ENAMETOOLONG, links = 0;

    *place = (CroftFsPlace){walk->start};
    while (result == 0 && rest->len > 0) {
        g_autofree char *name = take_name(rest);
        gboolean is_last = rest->len == 0;

        if (name[0] == '\0' || g_str_equal(name, "."))
            continue;
        if (g_str_equal(name, "..")) {
            result = place->folder != walk->start
                         ? croft_fs_get_parent(client->fs, place->folder, &place->folder)
                         : EXDEV;
        } else if ((result = look_up(client, walk, name, is_last, place)) != 0) {
            break;
        } else if (place->exists && S_ISLNK(place->inode.mode) && (!is_last || walk->follows)) {
            result =
                ++links > LINKS_FOLLOWED_MAX ? ELOOP : follow(client->fs, place->inode.id, rest);
        } else if (is_last) {
            g_strlcpy(place->name, name, sizeof place->name);
            return 0;
        } else if (S_ISDIR(place->inode.mode)) {
            place->folder = place->inode.id;
        } else {
            result = ENOTDIR;
        }
    }
    place->exists = TRUE;
    return result != 0 ? result : croft_fs_get(client, place->folder, &place->inode);
}

int croft_fs_find(const CroftFsClient *client, const char *path, gboolean follows,
                  CroftFsPlace *place)
{
    CROFT_FS_LOCK(client->fs);
    int result = croft_fs_resolve(client, &(CroftFsWalk){CROFT_FS_ROOT, follows}, path, place);

    return result == 0 && !place->exists ? ENOENT : result;
}
