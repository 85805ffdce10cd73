/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/initrd.h"

#include <fcntl.h>
#include <nettle/sha2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "job/cpio.h"
#include "snapshot/item.h"

static GBytes *read_agent(GError **error)
{
    const char *path = g_getenv("CROFT_AGENT");
    char *bytes;
    gsize length;

    if (!g_file_get_contents(path != NULL ? path : PKGLIBEXECDIR "/croft-agent", &bytes, &length,
                             error))
        return NULL;
    return g_bytes_new_take(bytes, length);
}

/* An image never changes, so within its folder the agent alone decides the content. */
static char *name_for(GBytes *agent)
{
    struct sha256_ctx hash;
    guint64 digest[SHA256_DIGEST_SIZE / sizeof(guint64)];

    sha256_init(&hash);
    sha256_update(&hash, g_bytes_get_size(agent), g_bytes_get_data(agent, NULL));
    sha256_digest(&hash, sizeof digest, (guint8 *)digest);
    return g_strdup_printf(CROFT_INITRD_PREFIX "%016" G_GINT64_MODIFIER "x",
                           GUINT64_FROM_BE(digest[0]));
}

static gboolean make(const CroftItem *image, GBytes *agent, const char *path, GError **error)
{
    g_autofree char *modules_path = croft_item_path(image, CROFT_FILE_MODULES);
    croft_autofd int modules = croft_file_open(modules_path, O_RDONLY, 0, error);
    croft_autofd int initrd = modules >= 0 ? croft_store_scratch(image->store, error) : -1;
    g_autoptr(GString) cpio = g_string_new(NULL);

    if (initrd < 0 || !croft_fd_copy(modules, initrd, error))
        return FALSE;
    croft_cpio_append(cpio, "init", S_IFREG | 0755, g_bytes_get_data(agent, NULL),
                      g_bytes_get_size(agent));
    croft_cpio_finish(cpio);

    gint64 end = lseek(initrd, 0, SEEK_END);
    return croft_fd_write_at(initrd, cpio->str, cpio->len,
                             end + (-end & (CROFT_CPIO_ALIGNMENT - 1)), error) &&
           croft_scratch_install(initrd, path, CROFT_MODE_SEALED, error);
}

char *croft_initrd_ensure(const CroftItem *image, GError **error)
{
    g_autoptr(GBytes) agent = read_agent(error);

    if (agent == NULL)
        return NULL;

    g_autofree char *name = name_for(agent);
    g_autofree char *path = croft_item_path(image, name);
    if (access(path, F_OK) < 0 && !make(image, agent, path, error))
        return NULL;
    return g_steal_pointer(&path);
}

gint64 croft_initrds_prune(const CroftItem *image)
{
    g_autoptr(GBytes) agent = read_agent(NULL);
    g_autoptr(GDir) folder = g_dir_open(image->directory, 0, NULL);
    const char *name;
    gint64 bytes = 0;

    if (agent == NULL || folder == NULL)
        return 0;

    g_autofree char *current = name_for(agent);
    while ((name = g_dir_read_name(folder)) != NULL) {
        g_autofree char *path = croft_item_path(image, name);
        struct stat info;

        if (g_str_has_prefix(name, CROFT_INITRD_PREFIX) && !g_str_equal(name, current) &&
            lstat(path, &info) == 0 && unlink(path) == 0)
            bytes += info.st_blocks * S_BLKSIZE;
    }
    return bytes;
}
