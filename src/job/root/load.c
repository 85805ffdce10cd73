/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads back into a tree what ext4.c wrote. Files' contents stay on the disk. */
#include "job/root/root.h"

/* No sound tree is deeper: what a path of the greatest depth names may be a folder too. */
#define DEPTH_MAX (CROFT_TREE_DEPTH_MAX + 1)

typedef struct {
    CroftTree *tree;
    CroftFilesystem *filesystem;
    GHashTable *seen; /* numbers to inodes */
    CroftInode *modules;
} Loader;

static gboolean fail_damaged(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERNAL, "The disk of an image's layer is damaged");
}

static gboolean load_folder(Loader *loader, const CroftNode *node, CroftInode *folder, guint depth,
                            GError **error);

static gboolean load_inode(Loader *loader, const CroftNode *node, CroftInode *entry, guint depth,
                           GError **error)
{
    entry->number = node->number;
    entry->stored_links = node->inode.i_links_count;
    entry->mode = node->inode.i_mode;
    entry->uid = inode_uid(node->inode);
    entry->gid = inode_gid(node->inode);
    entry->modified_at = node->inode.i_mtime;
    entry->size = croft_node_size(node);
    g_hash_table_insert(loader->seen, GUINT_TO_POINTER(node->number), entry);
    if (entry->stored_links == 0 || depth > DEPTH_MAX)
        return fail_damaged(error);
    if (S_ISDIR(entry->mode))
        return load_folder(loader, node, entry, depth, error);
    return !S_ISLNK(entry->mode) ||
           ((entry->target = croft_filesystem_read_link(loader->filesystem, node, error)) != NULL &&
            croft_tree_charge(loader->tree, entry->size, error));
}

static CroftInode *load_child(Loader *loader, ext2_ino_t number, guint depth, GError **error)
{
    CroftInode *entry = g_hash_table_lookup(loader->seen, GUINT_TO_POINTER(number));
    CroftNode node;

    if (entry != NULL)
        return !S_ISDIR(entry->mode) || fail_damaged(error) ? entry : NULL;
    if (!croft_filesystem_load(loader->filesystem, number, &node, error))
        return NULL;
    entry = croft_tree_add_inode(loader->tree, node.inode.i_mode);
    return load_inode(loader, &node, entry, depth, error) ? entry : NULL;
}

/* Only a folder is ever written again, so nothing else needs its attributes. */
static gboolean load_folder(Loader *loader, const CroftNode *node, CroftInode *folder, guint depth,
                            GError **error)
{
    g_autoptr(GPtrArray) children = croft_filesystem_list(loader->filesystem, node, error);

    g_clear_pointer(&folder->attributes, g_variant_unref);
    if (children == NULL ||
        !croft_filesystem_read_attributes(loader->filesystem, node, &folder->attributes, error) ||
        (folder->attributes != NULL &&
         !croft_tree_charge(loader->tree, g_variant_get_size(folder->attributes), error)))
        return FALSE;
    for (guint i = 0; i < children->len; i++) {
        const CroftChild *child = children->pdata[i];
        CroftInode *entry = load_child(loader, child->number, depth + 1, error);

        if (entry == NULL)
            return FALSE;
        if (depth == 0 && g_str_equal(child->name, CROFT_MODULES_ASIDE))
            loader->modules = entry;
        else if (!croft_tree_attach(loader->tree, folder, child->name, entry, error))
            return FALSE;
    }
    folder->changed = depth == 0;
    return TRUE;
}

CroftInode *croft_ext4_load(CroftTree *root, CroftChain *chain, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Loader loader = {root, croft_filesystem_open(chain, error), seen};
    CroftNode top;

    if (loader.filesystem == NULL)
        return NULL;
    croft_tree_take_filesystem(root, loader.filesystem);
    if (!croft_filesystem_load(loader.filesystem, EXT2_ROOT_INO, &top, error) ||
        !load_inode(&loader, &top, croft_tree_find(root, "/", 0), 0, error))
        return NULL;
    return (loader.modules != NULL && S_ISDIR(loader.modules->mode)) || fail_damaged(error)
               ? loader.modules
               : NULL;
}
