/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a guest sends to a volume's server. Each input gets a new volume, in memory. */
#include <linux/fuse.h>

#include "common/file.h"
#include "fuzz/support.h"
#include "volume/inode.h"
#include "volume/session.h"

#define VOLUME_BYTES (256 * 1024)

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *folder = g_mkdtemp(g_strdup("/dev/shm/croft-fuzz-XXXXXX"));
    g_autoptr(GByteArray) output = g_byte_array_new();
    CroftFs *fs = croft_fs_open(folder, NULL);
    CroftFuseSession *session = croft_fuse_session_new(fs, "sandbox", FALSE);

    fs->size = VOLUME_BYTES;
    croft_fuse_session_feed(session, data, size);
    while (croft_fuse_session_step(session, output) == CROFT_FUSE_ANSWERED)
        check_replies(output);

    gint64 bytes = fs->bytes, names = fs->names;
    g_assert_cmpint(bytes + names * CROFT_FS_NAME_BYTES, <=, VOLUME_BYTES);
    croft_fuse_session_free(session);
    croft_fs_close(fs);

    /* It was not closed in order, so this counts everything again. */
    fs = croft_fs_open(folder, NULL);
    g_assert_true(fs->bytes == bytes && fs->names == names);
    croft_fs_close(fs);
    g_assert_true(croft_file_remove_tree(folder, NULL));
    return 0;
}
