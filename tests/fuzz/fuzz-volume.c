/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a guest sends to a volume's server. The volume is in memory. */
#include <errno.h>
#include <linux/fuse.h>
#include <stdlib.h>

#include "common/file.h"
#include "fuzz/support.h"
#include "volume/inode.h"
#include "volume/session.h"

#define VOLUME_BYTES (256 * 1024)

static char folder[] = "/dev/shm/croft-fuzz-XXXXXX";

static void check_replies(GByteArray *output)
{
    struct fuse_out_header header;

    for (gsize at = 0; at < output->len; at += header.len) {
        g_assert_cmpuint(output->len - at, >=, sizeof header);
        memcpy(&header, output->data + at, sizeof header);
        g_assert_true(header.len >= sizeof header && header.len <= output->len - at);
        g_assert_true(header.error >= 0 || header.len == sizeof header);
    }
    g_byte_array_set_size(output, 0);
}

/* Its failure undoes all changes to rows, which is far quicker than a new volume. */
static int serve(CroftFs *fs, gpointer input)
{
    g_autoptr(CroftFuseSession) session = croft_fuse_session_new(fs, "sandbox", FALSE);
    g_autoptr(GByteArray) output = g_byte_array_new();

    croft_fuse_session_feed(session, g_bytes_get_data(input, NULL), g_bytes_get_size(input));
    while (croft_fuse_session_step(session, output) == CROFT_FUSE_ANSWERED) {
        check_replies(output);
        g_assert_true(fs->bytes >= 0 && fs->names >= 0);
        g_assert_cmpint(fs->bytes + fs->names * CROFT_FS_NAME_BYTES, <=, VOLUME_BYTES);
    }
    return ECANCELED;
}

static void remove_folder(void)
{
    g_assert_true(croft_file_remove_tree(folder, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static CroftFs *fs;
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);

    if (fs == NULL) {
        fs = croft_fs_open(g_mkdtemp(folder), NULL);
        fs->size = VOLUME_BYTES;
        atexit(remove_folder);
    }
    fs->bytes = 0;
    g_hash_table_remove_all(fs->locks);
    g_assert_cmpint(croft_fs_transact(fs, serve, input), ==, ECANCELED);
    return 0;
}
