/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The agent's reader of tar streams. Nothing is written to a disk. */
#include "agent/files/tar.h"
#include "fuzz/support.h"

static FuzzPieces *source;

static const uint8_t *give_piece(size_t *size, Failure *failure)
{
    const guint8 *piece;

    fuzz_pieces_next(source, &piece, size);
    return piece != NULL ? piece : (const guint8 *)"";
}

static gboolean read_file(TarReader *reader, GString *log, Failure *failure)
{
    const TarExtent *extents = (const TarExtent *)reader->entry.extents.data;
    gint64 reached = 0;

    for (gsize i = 0; i < reader->entry.extents.size / sizeof *extents; i++) {
        gsize size;

        g_assert_true(extents[i].offset >= reached && extents[i].size >= 0);
        reached = extents[i].offset + extents[i].size;
        g_assert_cmpint(reached, <=, reader->entry.size);
        g_string_append_len(log, (const char *)&extents[i], sizeof *extents);
        for (gint64 left = extents[i].size; left > 0; left -= (gint64)size) {
            const guint8 *bytes = tar_reader_take(reader, left, &size, failure);

            if (bytes == NULL)
                return FALSE;
            g_string_append_len(log, (const char *)bytes, (gssize)size);
        }
    }
    /* No file reaches into the next header. */
    g_assert_cmpint(reader->unread, >=, 0);
    return TRUE;
}

static void read_archive(FuzzPieces *input, GString *log)
{
    TarReader reader = {give_piece};
    TarEntry *entry = &reader.entry;
    Failure failure = {NULL};
    gboolean sound;

    source = input;
    while ((sound = tar_reader_next(&reader, &failure)) && entry->type != TAR_END) {
        g_assert_cmpuint(strlen(croft_buffer_text(&entry->name)), ==, entry->name.size);
        g_string_append_printf(log, "\n%c %s %s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT "\n",
                               entry->type, croft_buffer_text(&entry->name),
                               croft_buffer_text(&entry->link), entry->mode, entry->mtime);
        if (entry->type == TAR_FILE && !(sound = read_file(&reader, log, &failure)))
            break;
    }
    g_assert_true(sound == (failure.code == NULL));
    g_string_append(log, failure.message);
    tar_reader_clear(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree guint8 *archive = fuzz_mend_tar(data, size);

    if (size > 0)
        fuzz_read_whole_and_split(archive, size, read_archive);
    return 0;
}
