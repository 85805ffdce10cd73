/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An item's stream from another host or from S3, into a folder. */
#include <unistd.h>

#include "fuzz/support.h"
#include "job/item-stream.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    croft_autofd int fd = fuzz_file_new(data, size);
    g_autoptr(CroftItemStream) stream = croft_item_stream_new(fd, NULL);
    g_autoptr(GError) error = NULL;

    lseek(fd, 0, SEEK_SET);

    g_autoptr(GVariant) facts = croft_item_stream_read_facts(stream, &error);
    fuzz_assert_outcome(facts != NULL, error);
    if (facts == NULL)
        return 0;

    g_autofree char *top = g_dir_make_tmp("croft-fuzz-XXXXXX", NULL);
    g_autofree char *folder = g_build_filename(top, "item", NULL);
    g_assert_cmpint(g_mkdir_with_parents(folder, 0700), ==, 0);

    gboolean is_whole = croft_item_stream_read_files(stream, folder, -1, &error);
    fuzz_assert_outcome(is_whole, error);
    g_assert_true(croft_file_remove_tree(folder, NULL));
    /* Nothing was written beside the folder. */
    g_assert_cmpint(rmdir(top), ==, 0);
    return 0;
}
