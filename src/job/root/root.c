/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An import has two rounds. The job unpacks the archive and says which layers it lists;
 * croft-snapshotd then names the disk to start from, and the layers after which to begin another.
 */
#include "job/root/root.h"

#include <glib/gi18n.h>

/* The archive may hold layers that are no new data, and each new one is there twice. */
#define SCRATCH_EXTRA_BYTES (16 * CROFT_GIB)

void croft_defaults_clear(CroftDefaults *defaults)
{
    g_strfreev(defaults->variables);
    g_free(defaults->user);
    g_free(defaults->folder);
}

void croft_source_free(CroftSource *source)
{
    g_clear_pointer(&source->archive, croft_tree_free);
    g_clear_pointer(&source->layers, g_ptr_array_unref);
    g_strfreev(source->diff_ids);
    g_free(source->digest);
    g_free(source->config_digest);
    g_free(source->config);
    croft_defaults_clear(&source->defaults);
    g_free(source);
}

/* An archive's kind shows only at its end, so each is first unpacked as if it were a root. */
CroftSource *croft_source_unpack(CroftSpool *spool, CroftTar *tar, GError **error)
{
    g_autoptr(CroftSource) source = g_new0(CroftSource, 1);

    source->archive = croft_tree_new(spool);
    if (!croft_layer_apply(source->archive, tar, FALSE, error))
        return NULL;
    if (croft_tree_find(source->archive, "bin/sh", S_IFREG) != NULL)
        return g_steal_pointer(&source);
    if (!croft_container_is_in(source->archive)) {
        croft_tar_refuse(error, _("it is not from croft-build-image or \"docker save\", not an OCI "
                                  "archive, and not a root with a /bin/sh at its top"));
        return NULL;
    }
    return croft_container_read(source, error) ? g_steal_pointer(&source) : NULL;
}

static void describe_container(const CroftSource *source, GVariantDict *fields)
{
    GVariantBuilder properties = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    g_autofree char *count = g_strdup_printf("%u", source->layers->len);

    g_variant_builder_add(&properties, "{ss}", "layers", count);
    g_variant_builder_add(&properties, "{ss}", "config", source->config);
    if (source->digest != NULL)
        g_variant_builder_add(&properties, "{ss}", "digest", source->digest);
    g_variant_dict_insert(fields, "properties", "a{ss}", &properties);
    if (source->diff_ids == NULL)
        return;

    GVariantBuilder sizes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ax"));
    for (guint i = 0; i < source->layers->len; i++) {
        const CroftInode *blob =
            croft_tree_find(source->archive, source->layers->pdata[i], S_IFREG);

        g_variant_builder_add(&sizes, "x", blob != NULL ? blob->size : 0);
    }
    g_variant_dict_insert(fields, "layerSizes", "ax", &sizes);
    g_variant_dict_insert(fields, "diffIds", "^as", source->diff_ids);
    g_variant_dict_insert(fields, "configDigest", "s", source->config_digest);
}

typedef struct {
    CroftJob *job;
    CroftSource *source;
    gint64 *allowance;
    GArray *chain; /* the qcow2 files so far, nearest first */
    gint64 size;
    guint32 applied; /* how many layers they hold */
} Stack;

/* The image's own disk @is_top, and holds what makes the root fit for a sandbox. */
static gboolean write_disk(Stack *stack, gsize index, guint32 end, gboolean is_top, GError **error)
{
    CroftSource *source = stack->source;
    CroftSpool *spool = croft_tree_spool(source->archive);
    gint64 spooled = spool->end;
    CroftOutput output = croft_job_output(stack->job, "disks", index);
    g_autoptr(CroftChain) parent =
        croft_chain_new((const int *)(void *)stack->chain->data, stack->chain->len,
                        croft_job_fd(stack->job, "base", 0), stack->size, error);
    g_autoptr(CroftTree) root =
        source->layers != NULL ? croft_tree_new(spool) : g_steal_pointer(&source->archive);
    CroftInode *modules = parent != NULL ? croft_ext4_load(root, parent, error) : NULL;

    if (modules == NULL)
        return FALSE;
    for (; stack->applied < end; stack->applied++) {
        if (!croft_container_apply(source, stack->applied, root, error))
            return FALSE;
    }
    output.allowance = stack->allowance;
    if (!(is_top ? croft_root_adapt(root, &source->defaults, error) &&
                       croft_kernel_provide(stack->job, root, modules, error)
                 : croft_kernel_set_aside(root, modules, error)) ||
        !croft_ext4_write(root, parent, &output, &stack->size, error))
        return FALSE;
    g_array_prepend_val(stack->chain, output.fd);
    croft_spool_discard(spool, spooled);
    return TRUE;
}

static gboolean write_disks(CroftJob *job, CroftSource *source, gint64 *allowance, GError **error)
{
    g_autoptr(GArray) chain = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GVariant) cuts = g_variant_lookup_value(job->request, "cuts", G_VARIANT_TYPE("au"));
    g_auto(GVariantBuilder) sizes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ax"));
    Stack stack = {job, source, allowance, chain};
    gsize count;
    const guint32 *ends = g_variant_get_fixed_array(cuts, &count, sizeof *ends);

    for (int fd; (fd = croft_job_fd(job, "layers", chain->len)) >= 0;)
        g_array_append_val(chain, fd);
    g_variant_lookup(job->request, "size", "x", &stack.size);
    g_variant_lookup(job->request, "applied", "u", &stack.applied);
    for (gsize i = 0; i <= count; i++) {
        guint32 end = i < count ? ends[i] : source->layers != NULL ? source->layers->len : 0;

        if (!write_disk(&stack, i, end, i == count, error))
            return FALSE;
        g_variant_builder_add(&sizes, "x", stack.size);
    }
    g_variant_dict_insert_value(&job->result, "sizes", g_variant_builder_end(&sizes));
    return TRUE;
}

gboolean croft_root_import(CroftJob *job, CroftTar *tar, gint64 *allowance, GError **error)
{
    /* The scratch file is among these, and is needed in the second round too. */
    G_GNUC_UNUSED g_autoptr(GUnixFDList) first_fds = g_object_ref(job->fds);
    gint64 scratch_allowance = 2 * MIN(*allowance, CROFT_SPOOL_BYTES_MAX) + SCRATCH_EXTRA_BYTES;
    CroftSpool spool = {croft_job_output(job, "scratch", 0)};

    spool.output.allowance = &scratch_allowance;

    g_autoptr(CroftSource) source = croft_source_unpack(&spool, tar, error);
    if (source == NULL)
        return FALSE;
    if (source->layers != NULL)
        describe_container(source, &job->result);
    else if (croft_kernel_is_in(source->archive))
        g_variant_dict_insert(&job->result, "hasKernel", "b", TRUE);
    return croft_job_ask(job, error) && write_disks(job, source, allowance, error);
}
