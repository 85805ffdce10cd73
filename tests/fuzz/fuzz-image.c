/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A root tarball or a container's archive, up to the tree from which a disk would be written. */
#include <unistd.h>

#include "fuzz/support.h"
#include "job/root/root.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree guint8 *archive = fuzz_mend_tar(data, size);
    int fd = fuzz_file_new(archive, size);
    CroftSpool spool = {{fuzz_file_new("", 0), .reserve = -1}};
    g_auto(CroftDefaults) defaults = {NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftTar) tar = croft_tar_open(fd, &error);
    g_autoptr(CroftTree) root =
        tar != NULL ? croft_root_unpack(&spool, tar, &defaults, &error) : NULL;
    gboolean adapted = root != NULL && croft_root_adapt(root, &defaults, &error);

    fuzz_assert_outcome(adapted, error);
    if (!adapted && croft_error_info(error)->http_status >= 500)
        g_error("%s", error->message);
    close(fd);
    close(spool.output.fd);
    return 0;
}
