/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A root tarball or a container's archive, written as one disk for each layer and read back. */
#include <unistd.h>

#include "fuzz/support.h"
#include "job/root/root.h"

#define DISKS_MAX 3
/* A sparse file may claim any size, and reading its holes would take the fuzzer's time. */
#define SPOOL_BYTES_MAX CROFT_MIB

static CroftOutput output_new(void)
{
    return (CroftOutput){fuzz_file_new("", 0), .reserve = -1};
}

static CroftChain *open_chain(const GArray *disks, gint64 size)
{
    static CroftOutput base;
    static gint64 base_size;

    if (base_size == 0) {
        CroftSpool spool = {{-1}};
        g_autoptr(CroftTree) root = croft_tree_new(&spool);

        base = output_new();
        if (croft_tree_make(root, CROFT_MODULES_ASIDE, S_IFDIR | 0700, NULL) == NULL ||
            !croft_ext4_write(root, NULL, &base, &base_size, NULL))
            g_error("Cannot write the base");
    }
    return croft_chain_new((const int *)(void *)disks->data, disks->len, base.fd,
                           MAX(size, base_size), NULL);
}

static void close_disk(gpointer fd)
{
    close(*(int *)fd);
}

static gboolean stack(CroftSource *source, CroftSpool *spool, GError **error)
{
    g_autoptr(GArray) disks = g_array_new(FALSE, FALSE, sizeof(int));
    guint layers = source->layers != NULL ? source->layers->len : 0;
    gint64 size = 0;

    g_array_set_clear_func(disks, close_disk);
    for (guint i = 0; i < DISKS_MAX; i++) {
        g_autoptr(CroftChain) parent = open_chain(disks, size);
        g_autoptr(CroftTree) root = source->layers == NULL && i == 0
                                        ? g_steal_pointer(&source->archive)
                                        : croft_tree_new(spool);
        CroftInode *modules = croft_ext4_load(root, parent, error);

        if (modules == NULL || (i < layers && !croft_container_apply(source, i, root, error)))
            return FALSE;
        if (i > 0 && i >= layers)
            return croft_root_adapt(root, &source->defaults, error);
        if (spool->end > SPOOL_BYTES_MAX)
            break;

        CroftOutput output = output_new();
        g_array_prepend_val(disks, output.fd);
        if (!croft_kernel_set_aside(root, modules, error) ||
            !croft_ext4_write(root, parent, &output, &size, error))
            return FALSE;
    }
    return TRUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree guint8 *archive = fuzz_mend_tar(data, size);
    int fd = fuzz_file_new(archive, size);
    CroftSpool spool = {output_new()};
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftTar) tar = croft_tar_open(fd, &error);
    g_autoptr(CroftSource) source = tar != NULL ? croft_source_unpack(&spool, tar, &error) : NULL;
    gboolean stacked = source != NULL && stack(source, &spool, &error);

    fuzz_assert_outcome(stacked, error);
    if (!stacked && croft_error_info(error)->http_status >= 500)
        g_error("%s", error->message);
    close(fd);
    close(spool.output.fd);
    return 0;
}
