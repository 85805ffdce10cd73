/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes the disk at the bottom of imported images: a filesystem with only a kernel's modules. */
#include <glib/gi18n.h>

#include "job/root/root.h"
#include "job/tasks/tasks.h"

/* Folders and files; the links among modules lead to sources that are not there. */
static gboolean copy_node(CroftFilesystem *from, const CroftNode *node, CroftTree *root,
                          const char *path, GError **error)
{
    guint32 mode = node->inode.i_mode;

    if (S_ISREG(mode)) {
        CroftFilling filling = {root, croft_tree_make(root, path, mode, error)};
        CroftByteRange all = {0, croft_node_size(node)};

        return filling.file != NULL && croft_filling_begin(&filling, all.end, error) &&
               croft_filesystem_read(from, node, all, croft_filling_write, &filling, error);
    }
    if (!S_ISDIR(mode))
        return TRUE;
    /* This is also what ends a folder that holds itself: it becomes too deep. */
    if (croft_tree_find(root, path, S_IFDIR) == NULL && !croft_tree_make(root, path, mode, error))
        return FALSE;

    g_autoptr(GPtrArray) children = croft_filesystem_list(from, node, error);
    for (guint i = 0; children != NULL && i < children->len; i++) {
        const CroftChild *child = children->pdata[i];
        g_autofree char *below = g_strconcat(path, "/", child->name, NULL);
        CroftNode loaded;

        if (strlen(below) > CROFT_PATH_BYTES_MAX)
            return croft_tar_refuse(error, _("a module's path is longer than 4095 bytes"));
        if (!croft_filesystem_load(from, child->number, &loaded, error) ||
            !copy_node(from, &loaded, root, below, error))
            return FALSE;
    }
    return children != NULL;
}

static gboolean copy_modules(CroftJob *job, CroftTree *root, GError **error)
{
    g_autoptr(CroftChain) chain = croft_job_chain(job, error);
    g_autoptr(CroftFilesystem) lender = chain != NULL ? croft_filesystem_open(chain, error) : NULL;
    CroftNode modules;

    return lender != NULL &&
           croft_filesystem_resolve(lender, CROFT_MODULES_FOLDER, &modules, error) &&
           copy_node(lender, &modules, root, CROFT_MODULES_ASIDE, error);
}

gboolean croft_job_make_kernel_disk(CroftJob *job, GError **error)
{
    CroftSpool spool = {croft_job_output(job, "scratch", 0)};
    CroftOutput disk = croft_job_output(job, "disk.raw", 0);
    g_autoptr(CroftTree) root = croft_tree_new(&spool);
    gint64 size;

    return croft_tree_make(root, CROFT_MODULES_ASIDE, S_IFDIR | 0700, error) != NULL &&
           (croft_job_fd(job, "base", 0) < 0 || copy_modules(job, root, error)) &&
           croft_ext4_write(root, NULL, &disk, &size, error);
}
