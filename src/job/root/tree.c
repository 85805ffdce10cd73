/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/root/tree.h"

#include <fcntl.h>
#include <glib/gi18n.h>

#include "job/tar.h"

#define READ_BYTES (256 << 10)
#define TEXT_FILE_BYTES_MAX (16 * CROFT_MIB)
#define FOLDER_MODE (S_IFDIR | 0755)

struct CroftTree {
    CroftSpool *spool;
    CroftFilesystem *filesystem;
    GPtrArray *entries; /* the first is the root */
    guint layer, names;
    gint64 text_bytes;
};

typedef enum {
    WALK_FOLLOW = 1 << 0, /* a link at the end too */
    WALK_MAKE = 1 << 1,   /* missing folders */
} WalkFlags;

/* Where a path leads. Without a name it is the folder itself. */
typedef struct {
    CroftInode *folder;
    char name[CROFT_TREE_NAME_BYTES_MAX + 1];
} Location;

void croft_spool_discard(CroftSpool *spool, gint64 start)
{
    /* Where this fails, the room comes back when the job ends. */
    fallocate(spool->output.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start,
              spool->end - start);
}

static void entry_free(gpointer data)
{
    CroftInode *entry = data;

    g_clear_pointer(&entry->children, g_tree_unref);
    g_clear_pointer(&entry->attributes, g_variant_unref);
    g_free(entry->target);
    g_free(entry);
}

static int compare_names(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

CroftInode *croft_tree_add_inode(CroftTree *tree, guint32 mode)
{
    CroftInode *entry = g_new0(CroftInode, 1);

    entry->mode = mode;
    entry->modified_at = g_get_real_time() / G_USEC_PER_SEC;
    /* Not a hash table, whose names could be chosen to collide. */
    if (S_ISDIR(mode))
        entry->children = g_tree_new_full(compare_names, NULL, NULL, g_free);
    g_ptr_array_add(tree->entries, entry);
    return entry;
}

CroftTree *croft_tree_new(CroftSpool *spool)
{
    CroftTree *tree = g_new0(CroftTree, 1);

    tree->spool = spool;
    tree->entries = g_ptr_array_new_with_free_func(entry_free);
    croft_tree_add_inode(tree, FOLDER_MODE);
    return tree;
}

void croft_tree_free(CroftTree *tree)
{
    g_clear_pointer(&tree->filesystem, croft_filesystem_close);
    g_ptr_array_unref(tree->entries);
    g_free(tree);
}

CroftSpool *croft_tree_spool(CroftTree *tree)
{
    return tree->spool;
}

GPtrArray *croft_tree_inodes(CroftTree *tree)
{
    return tree->entries;
}

void croft_tree_take_filesystem(CroftTree *tree, CroftFilesystem *filesystem)
{
    tree->filesystem = filesystem;
}

gboolean croft_tree_charge(CroftTree *tree, gsize bytes, GError **error)
{
    tree->text_bytes += (gint64)bytes;
    return tree->text_bytes <= CROFT_TREE_TEXT_BYTES_MAX ||
           croft_tar_refuse(error, _("its names, links and attributes take more than 128 MiB"));
}

static gboolean refuse_path(const char *path, const char *cause, GError **error)
{
    g_autofree char *quoted = croft_quote(path);

    croft_tar_refuse(error, "%s %s", quoted, cause);
    return FALSE;
}

gboolean croft_tree_attach(CroftTree *tree, CroftInode *folder, const char *name, CroftInode *entry,
                           GError **error)
{
    gsize size = strlen(name) + 1;
    CroftName *added = g_malloc(sizeof *added + size);

    added->entry = entry;
    added->layer = tree->layer;
    memcpy(added->text, name, size);
    g_tree_replace(folder->children, added->text, added);
    folder->changed = TRUE;
    if (++tree->names > CROFT_TREE_NAMES_MAX)
        return croft_tar_refuse(error, _("it has more than %d files"), CROFT_TREE_NAMES_MAX);
    return croft_tree_charge(tree, size, error);
}

static gboolean attach(CroftTree *tree, const Location *location, CroftInode *entry, GError **error)
{
    return croft_tree_attach(tree, location->folder, location->name, entry, error);
}

static CroftName *name_at(const Location *location)
{
    return g_tree_lookup(location->folder->children, location->name);
}

static CroftInode *entry_at(const Location *location)
{
    const CroftName *name = name_at(location);

    return location->name[0] == '\0' ? location->folder : name != NULL ? name->entry : NULL;
}

/* Goes into the folder that @location names. */
static CroftInode *enter(CroftTree *tree, const Location *location, WalkFlags flags, GError **error)
{
    if (name_at(location) == NULL &&
        (!(flags & WALK_MAKE) ||
         !attach(tree, location, croft_tree_add_inode(tree, FOLDER_MODE), error)))
        return NULL;

    CroftName *name = name_at(location);
    if (flags & WALK_MAKE)
        name->layer = tree->layer;
    return name->entry;
}

/* Without WALK_MAKE, a missing folder is a failure that sets no error. */
static gboolean walk(CroftTree *tree, const char *path, WalkFlags flags, Location *location,
                     GError **error)
{
    CroftInode *folders[CROFT_TREE_DEPTH_MAX + 1] = {tree->entries->pdata[0]};
    g_autofree char *expanded = NULL;
    guint depth = 0, links = 0;

    for (const char *rest = path + strspn(path, "/"); *rest != '\0'; rest += strspn(rest, "/")) {
        gsize length = strcspn(rest, "/");

        if (length > CROFT_TREE_NAME_BYTES_MAX)
            return refuse_path(path, _("has a name of more than 255 bytes"), error);
        location->folder = folders[depth];
        memcpy(location->name, rest, length);
        location->name[length] = '\0';
        rest += length;
        if (g_str_equal(location->name, ".") || g_str_equal(location->name, "..")) {
            depth -= length == 2 && depth > 0;
            continue;
        }

        gboolean is_last = rest[strspn(rest, "/")] == '\0';
        const CroftInode *found = entry_at(location);
        if (found != NULL && S_ISLNK(found->mode) && (!is_last || flags & WALK_FOLLOW)) {
            if (++links > CROFT_LINKS_MAX)
                return refuse_path(path, _("goes through too many links"), error);
            depth = found->target[0] == '/' ? 0 : depth;

            char *longer = g_strconcat(found->target, rest, NULL);
            g_free(expanded);
            rest = expanded = longer;
        } else if (is_last) {
            return TRUE;
        } else if (found != NULL && !S_ISDIR(found->mode)) {
            return refuse_path(path, _("is below something that is not a folder"), error);
        } else if (depth == CROFT_TREE_DEPTH_MAX) {
            return refuse_path(path, _("is more than 256 folders deep"), error);
        } else if ((folders[++depth] = enter(tree, location, flags, error)) == NULL) {
            return FALSE;
        }
    }
    *location = (Location){folders[depth]};
    return TRUE;
}

CroftInode *croft_tree_find(CroftTree *tree, const char *path, guint32 type)
{
    Location location = {NULL};
    CroftInode *entry = walk(tree, path, WALK_FOLLOW, &location, NULL) ? entry_at(&location) : NULL;

    return entry != NULL && (type == 0 || (entry->mode & S_IFMT) == type) ? entry : NULL;
}

CroftInode *croft_tree_make(CroftTree *tree, const char *path, guint32 mode, GError **error)
{
    Location location = {NULL};

    if (!walk(tree, path, WALK_MAKE, &location, error))
        return NULL;

    CroftInode *entry = entry_at(&location);
    if (entry != NULL && S_ISDIR(entry->mode) && S_ISDIR(mode)) {
        entry->mode = mode;
        entry->changed = TRUE;
        return location.name[0] == '\0' ? entry : enter(tree, &location, WALK_MAKE, error);
    }
    if (location.name[0] == '\0') {
        refuse_path(path, _("must be a folder"), error);
        return NULL;
    }
    entry = croft_tree_add_inode(tree, mode);
    return attach(tree, &location, entry, error) ? entry : NULL;
}

gboolean croft_tree_make_link(CroftTree *tree, const char *path, const char *existing,
                              GError **error)
{
    Location location = {NULL};
    CroftInode *entry = walk(tree, existing, 0, &location, NULL) ? entry_at(&location) : NULL;

    if (entry == NULL || S_ISDIR(entry->mode))
        return refuse_path(path, _("is a hard link to a folder, or to nothing"), error);
    if (!walk(tree, path, WALK_MAKE, &location, error))
        return FALSE;
    return location.name[0] != '\0' ? attach(tree, &location, entry, error)
                                    : refuse_path(path, _("must be a folder"), error);
}

CroftInode *croft_tree_make_symlink(CroftTree *tree, const char *path, const char *target,
                                    GError **error)
{
    if (target == NULL || *target == '\0' || strlen(target) > CROFT_PATH_BYTES_MAX) {
        refuse_path(path, _("is a link whose target is empty or too long"), error);
        return NULL;
    }

    CroftInode *link = croft_tree_charge(tree, strlen(target), error)
                           ? croft_tree_make(tree, path, S_IFLNK | 0777, error)
                           : NULL;
    if (link != NULL)
        link->target = g_strdup(target);
    return link;
}

void croft_tree_begin_layer(CroftTree *tree)
{
    tree->layer++;
}

static void hide_below(CroftTree *tree, CroftInode *folder)
{
    g_autoptr(GPtrArray) hidden = g_ptr_array_new();

    for (GTreeNode *node = g_tree_node_first(folder->children); node != NULL;
         node = g_tree_node_next(node)) {
        CroftName *name = g_tree_node_value(node);

        if (name->layer < tree->layer)
            g_ptr_array_add(hidden, name->text);
        else if (S_ISDIR(name->entry->mode) && name->entry->emptied_in != tree->layer)
            hide_below(tree, name->entry);
    }
    for (guint i = 0; i < hidden->len; i++)
        g_tree_remove(folder->children, hidden->pdata[i]);
    folder->changed |= hidden->len > 0;
    folder->emptied_in = tree->layer;
}

void croft_tree_hide(CroftTree *tree, const char *path, gboolean keep_folder)
{
    Location location = {NULL};
    CroftInode *entry = walk(tree, path, keep_folder ? WALK_FOLLOW : 0, &location, NULL)
                            ? entry_at(&location)
                            : NULL;

    if (entry == NULL)
        return;
    if (!keep_folder && location.name[0] != '\0' && name_at(&location)->layer < tree->layer) {
        g_tree_remove(location.folder->children, location.name);
        location.folder->changed = TRUE;
    } else if (S_ISDIR(entry->mode) && entry->emptied_in != tree->layer) {
        hide_below(tree, entry);
    }
}

gboolean croft_filling_begin(const CroftFilling *filling, gint64 size, GError **error)
{
    CroftSpool *spool = filling->tree->spool;

    if (size < 0 || size > CROFT_SPOOL_BYTES_MAX - spool->end)
        return croft_tar_refuse(error, _("it unpacks to more than 256 GiB"));
    filling->file->offset = spool->end;
    filling->file->size = size;
    spool->end += size;
    return TRUE;
}

static gboolean store_run(gint64 offset, const guint8 *bytes, gsize length, gpointer data,
                          GError **error)
{
    const CroftFilling *filling = data;
    gint64 last = offset + (gint64)length - 1;

    filling->file->pages += last / CROFT_PAGE_BYTES - offset / CROFT_PAGE_BYTES + 1;
    return croft_output_write(&filling->tree->spool->output, bytes, length,
                              filling->file->offset + offset, error);
}

gboolean croft_filling_write(gint64 offset, const guint8 *bytes, gsize length, gpointer filling,
                             GError **error)
{
    return croft_sparse_split(offset, bytes, length, store_run, filling, error);
}

gboolean croft_tree_read(CroftTree *tree, const CroftInode *file, CroftExtentFunc func,
                         gpointer data, GError **error)
{
    if (file->stored_links > 0)
        return croft_filesystem_read(tree->filesystem, &(CroftNode){file->number},
                                     (CroftByteRange){0, file->size}, func, data, error);

    g_autofree guint8 *bytes = g_malloc(MIN(file->size, READ_BYTES));
    for (gint64 at = 0; at < file->size; at += READ_BYTES) {
        gsize length = MIN(file->size - at, READ_BYTES);

        if (!croft_sparse_read(tree->spool->output.fd, bytes, length, file->offset + at, error) ||
            !func(at, bytes, length, data, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean append_text(gint64 offset, const guint8 *bytes, gsize length, gpointer text,
                            GError **error)
{
    g_string_append_len(text, (const char *)bytes, (gssize)length);
    return TRUE;
}

GString *croft_tree_read_text(CroftTree *tree, const char *path, GError **error)
{
    const CroftInode *file = croft_tree_find(tree, path, S_IFREG);
    g_autoptr(GString) text = g_string_new(NULL);

    if (file != NULL && file->size > TEXT_FILE_BYTES_MAX) {
        refuse_path(path, _("is larger than 16 MiB"), error);
        return NULL;
    }
    return file == NULL || croft_tree_read(tree, file, append_text, text, error)
               ? g_steal_pointer(&text)
               : NULL;
}

gboolean croft_tree_write_text(CroftTree *tree, const char *path, const char *text,
                               guint32 permissions, GError **error)
{
    const CroftInode *old = croft_tree_find(tree, path, S_IFREG);
    CroftFilling filling = {
        tree, croft_tree_make(tree, path, old != NULL ? old->mode : S_IFREG | permissions, error)};

    if (filling.file == NULL)
        return FALSE;
    if (old != NULL) {
        filling.file->uid = old->uid;
        filling.file->gid = old->gid;
    }
    return croft_filling_begin(&filling, (gint64)strlen(text), error) &&
           croft_filling_write(0, (const guint8 *)text, strlen(text), &filling, error);
}
