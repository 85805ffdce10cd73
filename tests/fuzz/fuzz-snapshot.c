/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A snapshot archive, through the whole of croft-job's import, into files in memory. */
#include <unistd.h>

#include "fuzz/support.h"
#include "job/tasks/tasks.h"

static void add_files(GVariantDict *request, GUnixFDList *fds, const char *name, guint count,
                      const void *data, gsize size)
{
    g_auto(GVariantBuilder) handles = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ah"));

    for (guint i = 0; i < count; i++) {
        int fd = fuzz_file_new(data, size);

        g_variant_builder_add(&handles, "h", g_unix_fd_list_append(fds, fd, NULL));
        close(fd);
    }
    g_variant_dict_insert_value(request, name, g_variant_builder_end(&handles));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree guint8 *archive = fuzz_mend_tar(data, size);
    g_autoptr(GUnixFDList) fds = g_unix_fd_list_new();
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(GError) error = NULL;

    add_files(&fields, fds, "archive", 1, archive, size);
    add_files(&fields, fds, "kernel", 1, "", 0);
    add_files(&fields, fds, "modules.cpio", 1, "", 0);
    add_files(&fields, fds, "disk.raw", 1, "", 0);
    add_files(&fields, fds, "memory", CROFT_MEMORY_FILES_MAX, "", 0);
    g_variant_dict_insert(&fields, "reserve", "x", (gint64)-1);

    g_autoptr(GVariant) request = g_variant_ref_sink(g_variant_dict_end(&fields));
    CroftJob job = {-1, request, fds};
    g_variant_dict_init(&job.result, NULL);

    gboolean imported = croft_job_import(&job, &error);
    fuzz_assert_outcome(imported, error);
    /* Whatever is wrong with it, it is not the host's fault. */
    if (!imported && croft_error_info(error)->http_status >= 500)
        g_error("%s", error->message);
    g_assert_true(!imported || g_variant_dict_contains(&job.result, "notes"));
    g_variant_dict_clear(&job.result);
    return 0;
}
