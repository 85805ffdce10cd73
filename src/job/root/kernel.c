/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel of an imported root, and the modules that it needs to find its disk and its host. */
#include <glib/gi18n.h>

#include "job/cpio.h"
#include "job/filesystem.h"
#include "job/root/root.h"

#define KERNEL_PREFIX "vmlinuz-"
#define BOOT_MODULES_MAX 64

static const struct {
    const char *name;
    gboolean is_optional;
} boot_modules[] = {
    {"virtio_pci"},
    {"virtio_blk"},
    {"virtio_console"},
    {"virtio_net"},
    {"virtio_rng", TRUE},
    /* ext4 asks for it by another name, which modules.dep does not tell. */
    {"crc32c_generic", TRUE},
    {"ext4"},
};

/* The newest that has its modules, or NULL. */
static const char *find_own_version(CroftTree *root)
{
    const CroftInode *boot = croft_tree_find(root, "/boot", S_IFDIR);
    const char *newest = NULL;

    for (GTreeNode *node = boot != NULL ? g_tree_node_first(boot->children) : NULL; node != NULL;
         node = g_tree_node_next(node)) {
        const char *name = g_tree_node_key(node);

        if (!g_str_has_prefix(name, KERNEL_PREFIX))
            continue;

        const char *version = name + strlen(KERNEL_PREFIX);
        g_autofree char *kernel = g_strconcat("/boot/", name, NULL);
        g_autofree char *list =
            g_strconcat(CROFT_MODULES_FOLDER "/", version, "/modules.dep", NULL);
        if (croft_tree_find(root, kernel, S_IFREG) != NULL &&
            croft_tree_find(root, list, S_IFREG) != NULL &&
            (newest == NULL || strverscmp(version, newest) > 0))
            newest = version;
    }
    return newest;
}

/* The line of modules.dep or modules.builtin that starts with the module's file, or NULL. */
static char *find_line(const GString *list, const char *module)
{
    g_autoptr(GString) name = g_string_new(module);
    g_autoptr(GMatchInfo) match = NULL;

    g_string_replace(name, "_", "[-_]", 0);

    g_autofree char *pattern = g_strdup_printf("^([^:\\n]*/)?%s\\.ko.*$", name->str);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    return g_regex_match(regex, list->str, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

static gboolean refuse_own(const char *cause, const char *subject, GError **error)
{
    g_autofree char *quoted = croft_quote(subject);

    return croft_tar_refuse(error, _("its kernel %s %s: import it with --kernel base"), cause,
                            quoted);
}

/* Adds to @files, in the order in which they are to be loaded. */
static gboolean list_boot_modules(CroftTree *root, const char *folder, GPtrArray *files,
                                  GError **error)
{
    g_autofree char *loadable_path = g_strconcat(folder, "modules.dep", NULL);
    g_autofree char *built_in_path = g_strconcat(folder, "modules.builtin", NULL);
    g_autoptr(GString) loadable = croft_tree_read_text(root, loadable_path, error);
    g_autoptr(GString) built_in =
        loadable != NULL ? croft_tree_read_text(root, built_in_path, error) : NULL;

    for (gsize i = 0; built_in != NULL && i < G_N_ELEMENTS(boot_modules); i++) {
        g_autofree char *line = find_line(loadable, boot_modules[i].name);
        g_autofree char *included = find_line(built_in, boot_modules[i].name);
        g_auto(GStrv) words = g_strsplit_set(line != NULL ? line : "", ": ", BOOT_MODULES_MAX);

        if (line == NULL && included == NULL && !boot_modules[i].is_optional)
            return refuse_own(_("lacks the module"), boot_modules[i].name, error);
        /* A module comes before those that it needs. */
        for (guint left = g_strv_length(words); left-- > 0;) {
            if (*words[left] != '\0' &&
                !g_ptr_array_find_with_equal_func(files, words[left], g_str_equal, NULL))
                g_ptr_array_add(files, g_strdup(words[left]));
        }
        if (files->len > BOOT_MODULES_MAX)
            return refuse_own(_("needs too many modules for"), boot_modules[i].name, error);
    }
    return built_in != NULL;
}

static gboolean add_module(CroftTree *root, const char *path, guint number, GString *cpio,
                           GError **error)
{
    const CroftInode *file = croft_tree_find(root, path, S_IFREG);
    g_autofree char *name = g_strdup_printf("modules/%02u.ko", number);
    CroftInode copy = {0};
    CroftFilling filling = {root, &copy};

    if (file == NULL)
        return refuse_own(_("lacks the module"), path, error);
    /* It may be on the parent's disk. */
    if (!croft_filling_begin(&filling, file->size, error) ||
        !croft_tree_read(root, file, croft_filling_write, &filling, error))
        return FALSE;

    g_autoptr(GString) module =
        croft_decompress_part(croft_tree_spool(root)->output.fd, copy.offset, copy.size,
                              CROFT_BOOT_FILE_BYTES_MAX - (gint64)cpio->len, error);
    if (module != NULL)
        croft_cpio_append(cpio, name, S_IFREG | 0644, module->str, module->len);
    return module != NULL;
}

static gboolean write_bytes(gint64 offset, const guint8 *bytes, gsize length, gpointer output,
                            GError **error)
{
    return croft_output_write(output, bytes, length, offset, error);
}

static gboolean use_own(CroftJob *job, CroftTree *root, const char *version, GError **error)
{
    g_autofree char *folder = g_strconcat(CROFT_MODULES_FOLDER "/", version, "/", NULL);
    g_autofree char *kernel_path = g_strconcat("/boot/" KERNEL_PREFIX, version, NULL);
    const CroftInode *kernel = croft_tree_find(root, kernel_path, S_IFREG);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) cpio = g_string_new(NULL);
    CroftOutput kernel_output = croft_job_output(job, "kernel", 0);
    CroftOutput cpio_output = croft_job_output(job, "modules.cpio", 0);

    if (kernel->size == 0 || kernel->size > CROFT_BOOT_FILE_BYTES_MAX)
        return refuse_own(_("is empty, or larger than 256 MiB, in"), kernel_path, error);
    if (!list_boot_modules(root, folder, files, error))
        return FALSE;
    croft_cpio_append(cpio, "modules", S_IFDIR | 0755, "", 0);
    for (guint i = 0; i < files->len; i++) {
        g_autofree char *path = g_strconcat(folder, files->pdata[i], NULL);

        if (!add_module(root, path, i + 1, cpio, error))
            return FALSE;
    }
    croft_cpio_finish(cpio);
    return croft_tree_read(root, kernel, write_bytes, &kernel_output, error) &&
           croft_output_finish(&kernel_output, kernel->size, error) &&
           croft_output_write(&cpio_output, cpio->str, cpio->len, 0, error) &&
           croft_output_finish(&cpio_output, (gint64)cpio->len, error);
}

/* Moves what @from holds into @to, where folders of the same name keep what else they have. */
static gboolean move_children(CroftTree *root, CroftInode *from, CroftInode *to, GError **error)
{
    for (GTreeNode *node = g_tree_node_first(from->children); node != NULL;
         node = g_tree_node_next(node)) {
        const CroftName *name = g_tree_node_value(node);
        const CroftName *there = g_tree_lookup(to->children, name->text);

        /* A folder names its parent. */
        name->entry->changed = S_ISDIR(name->entry->mode);
        if (!(there != NULL && S_ISDIR(there->entry->mode) && S_ISDIR(name->entry->mode)
                  ? move_children(root, name->entry, there->entry, error)
                  : croft_tree_attach(root, to, name->text, name->entry, error)))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_kernel_is_in(CroftTree *root)
{
    return find_own_version(root) != NULL;
}

gboolean croft_kernel_provide(CroftJob *job, CroftTree *root, CroftInode *modules, GError **error)
{
    const char *version = croft_job_fd(job, "kernel", 0) >= 0 ? find_own_version(root) : NULL;
    CroftInode *folder = croft_tree_find(root, CROFT_MODULES_FOLDER, S_IFDIR);
    gboolean lent = FALSE;

    if (version != NULL)
        return use_own(job, root, version, error);
    g_variant_lookup(job->request, "lent", "b", &lent);
    if (!lent)
        return croft_tar_refuse(error, _("it has no kernel, and there is no default image to take "
                                         "one from: run \"croftctl image build base\" first"));
    if (folder == NULL)
        folder = croft_tree_make(root, CROFT_MODULES_FOLDER, S_IFDIR | 0755, error);
    return folder != NULL && move_children(root, modules, folder, error);
}

gboolean croft_kernel_set_aside(CroftTree *root, CroftInode *modules, GError **error)
{
    return croft_tree_attach(root, croft_tree_find(root, "/", 0), CROFT_MODULES_ASIDE, modules,
                             error);
}
