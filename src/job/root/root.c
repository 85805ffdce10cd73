/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/root/root.h"

#include <glib/gi18n.h>

void croft_defaults_clear(CroftDefaults *defaults)
{
    g_strfreev(defaults->variables);
    g_free(defaults->user);
    g_free(defaults->folder);
}

/* An archive's kind shows only at its end, so each is first unpacked as if it were a root. */
CroftTree *croft_root_unpack(CroftSpool *spool, CroftTar *tar, CroftDefaults *defaults,
                             GError **error)
{
    g_autoptr(CroftTree) archive = croft_tree_new(spool);
    g_autoptr(CroftTree) root = croft_tree_new(spool);

    if (!croft_layer_apply(archive, tar, FALSE, error))
        return NULL;
    if (croft_tree_find(archive, "bin/sh", S_IFREG) != NULL)
        return g_steal_pointer(&archive);
    if (!croft_container_is_in(archive)) {
        croft_tar_refuse(error, _("it is not from croft-build-image or \"docker save\", not an OCI "
                                  "archive, and not a root with a /bin/sh at its top"));
        return NULL;
    }
    return croft_container_unpack(archive, root, defaults, error) ? g_steal_pointer(&root) : NULL;
}

gboolean croft_root_import(CroftJob *job, CroftTar *tar, GError **error)
{
    CroftSpool spool = {croft_job_output(job, "scratch", 0)};
    CroftOutput disk = croft_job_output(job, "disk.raw", 0);
    g_auto(CroftDefaults) defaults = {NULL};
    g_autoptr(CroftTree) root = croft_root_unpack(&spool, tar, &defaults, error);

    return root != NULL && croft_root_adapt(root, &defaults, error) &&
           croft_kernel_provide(job, root, error) && croft_ext4_write(root, &disk, error);
}
