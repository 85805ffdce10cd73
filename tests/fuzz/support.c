/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "fuzz/support.h"

#include <sys/mman.h>
#include <unistd.h>

#define TAR_BLOCK 512
#define TAR_CHECKSUM_AT 148
#define TAR_CHECKSUM_SIZE 8
#define TAR_MAGIC_AT 257

FuzzPieces fuzz_pieces(const guint8 *data, gsize size, gboolean split)
{
    guint32 hash = size;

    for (gsize i = 0; split && i < size; i += 1 + size / 64)
        hash = hash * 31 + data[i];
    return (FuzzPieces){data, size, split ? hash | 1 : 0};
}

gboolean fuzz_pieces_next(FuzzPieces *pieces, const guint8 **piece, gsize *size)
{
    *piece = pieces->rest;
    *size = pieces->left;
    if (pieces->state != 0) {
        pieces->state = (pieces->state * 1664525 + 1013904222) | 1;
        /* Up to 1, 2, 4 ... 128 bytes, so that single bytes are common. */
        *size = MIN(*size, 1 + (pieces->state >> 16) % (1u << (pieces->state >> 29)));
    }
    pieces->rest += *size;
    pieces->left -= *size;
    return *size > 0;
}

void fuzz_read_whole_and_split(const guint8 *data, gsize size, FuzzReader reader)
{
    g_autoptr(GString) of_whole = g_string_new(NULL);
    g_autoptr(GString) of_split = g_string_new(NULL);
    FuzzPieces whole = fuzz_pieces(data, size, FALSE), split = fuzz_pieces(data, size, TRUE);

    reader(&whole, of_whole);
    reader(&split, of_split);
    fuzz_assert_same(of_whole, of_split);
}

void fuzz_assert_same(const GString *a, const GString *b)
{
    if (!g_string_equal(a, b))
        g_error("These differ:\n%s\n%s", g_strescape(a->str, NULL), g_strescape(b->str, NULL));
}

void fuzz_assert_outcome(gboolean succeeded, const GError *error)
{
    g_assert_true(succeeded ? error == NULL : error != NULL);
    g_assert_true(error == NULL || g_utf8_validate(error->message, -1, NULL));
}

guint8 *fuzz_mend_tar(const guint8 *data, gsize size)
{
    guint8 *copy = g_memdup2(data, size);

    for (gsize at = 0; at + TAR_BLOCK <= size; at += TAR_BLOCK) {
        guint8 *block = copy + at;
        guint sum = 0;

        if (memcmp(block + TAR_MAGIC_AT, "ust", 3) != 0)
            continue;
        memset(block + TAR_CHECKSUM_AT, ' ', TAR_CHECKSUM_SIZE);
        for (gsize i = 0; i < TAR_BLOCK; i++)
            sum += block[i];
        g_snprintf((char *)block + TAR_CHECKSUM_AT, TAR_CHECKSUM_SIZE, "%06o", sum);
    }
    return copy;
}

int fuzz_file_new(const void *data, gsize size)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);

    g_assert_true(fd >= 0 && pwrite(fd, data, size, 0) == (gssize)size);
    return fd;
}
