/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/file.h"
#include "machine/base/parallel.h"

#define PAGEMAP_PRESENT (G_GUINT64_CONSTANT(1) << 63)
#define PAGEMAP_SWAPPED (G_GUINT64_CONSTANT(1) << 62)
#define PAGEMAP_OF_FILE (G_GUINT64_CONSTANT(1) << 61)
#define PAGEMAP_ENTRIES_AT_ONCE 32768

/* A batch is one system call's worth, and small enough to stay in the processor's cache. */
#define BATCH_PAGES 256
#define BATCH_BYTES ((guint64)BATCH_PAGES * CROFT_PAGE_SIZE)
#define COPY_THREADS_MAX 8

/* Little-endian, and followed by the runs. The last byte of the magic is the format's version. */
typedef struct {
    char magic[8];
    guint64 memory_size;
    guint64 n_runs;
} Index;

#define INDEX_MAGIC "CROFTPG1"

gboolean croft_pages_locate(pid_t pid, guint64 size, gboolean of_file, CroftPageLocation *location,
                            GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    g_autofree char *maps = NULL;
    char *rest = NULL;
    guint found = 0;

    if (!g_file_get_contents(path, &maps, NULL, error))
        return FALSE;
    for (char *line = strtok_r(maps, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest)) {
        char *field;
        guint64 start = g_ascii_strtoull(line, &field, 16);
        guint64 end = g_ascii_strtoull(field + 1, &field, 16);

        if (end - start == size && g_str_has_prefix(field, " rw-p ") &&
            (strchr(field, '/') != NULL) == of_file) {
            *location = (CroftPageLocation){CROFT_PAGES_IN_PROCESS, .pid = pid, .start = start};
            found++;
        }
    }
    return found == 1 ||
           croft_fail(error, CROFT_ERROR_INTERNAL,
                      "Process %d has %u mappings that could be the guest's memory", pid, found);
}

static void add_page(GArray *runs, guint64 offset)
{
    CroftRun *last = runs->len > 0 ? &g_array_index(runs, CroftRun, runs->len - 1) : NULL;
    CroftRun page = {offset, CROFT_PAGE_SIZE};

    if (last != NULL && last->offset + last->length == offset)
        last->length += CROFT_PAGE_SIZE;
    else
        g_array_append_val(runs, page);
}

static gboolean read_at(int fd, void *bytes, gsize length, guint64 offset, GError **error)
{
    for (gsize done = 0; done < length;) {
        gssize got = pread(fd, (char *)bytes + done, length - done, (off_t)(offset + done));
        if (got < 0)
            return croft_fail_errno(error, "Cannot read the guest's memory");
        if (got == 0)
            return croft_fail(error, CROFT_ERROR_INTERNAL, "The guest's memory is cut short");
        done += got;
    }
    return TRUE;
}

GArray *croft_pages_find_changed(const CroftPageLocation *process, guint64 size, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", process->pid);
    croft_autofd int fd = croft_file_open(path, O_RDONLY, 0, error);
    g_autofree guint64 *entries = g_new(guint64, PAGEMAP_ENTRIES_AT_ONCE);
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(CroftRun));
    guint64 first = process->start / CROFT_PAGE_SIZE, pages = size / CROFT_PAGE_SIZE;

    for (guint64 page = 0; fd >= 0 && page < pages; page += PAGEMAP_ENTRIES_AT_ONCE) {
        guint64 count = MIN(pages - page, PAGEMAP_ENTRIES_AT_ONCE);

        if (!read_at(fd, entries, count * sizeof *entries, (first + page) * sizeof *entries, error))
            return NULL;
        for (guint64 i = 0; i < count; i++) {
            if ((entries[i] & PAGEMAP_SWAPPED) ||
                (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_OF_FILE)) == PAGEMAP_PRESENT)
                add_page(runs, (page + i) * CROFT_PAGE_SIZE);
        }
    }
    return fd >= 0 ? g_steal_pointer(&runs) : NULL;
}

guint64 croft_runs_length(GArray *runs)
{
    guint64 length = 0;

    for (guint i = 0; i < runs->len; i++)
        length += g_array_index(runs, CroftRun, i).length;
    return length;
}

typedef struct {
    guint first_piece;
    guint n_pieces;
    guint64 packed_at;
    guint64 length;
} Batch;

typedef struct {
    GArray *pieces; /* the runs, cut where batches end */
    GArray *batches;
    const CroftPageLocation *from, *to;
} Copy;

static void plan(Copy *copy, GArray *runs)
{
    Batch batch = {0};

    for (guint i = 0; i < runs->len; i++) {
        for (CroftRun rest = g_array_index(runs, CroftRun, i); rest.length > 0;) {
            CroftRun piece = {rest.offset, MIN(rest.length, BATCH_BYTES - batch.length)};

            g_array_append_val(copy->pieces, piece);
            rest = (CroftRun){rest.offset + piece.length, rest.length - piece.length};
            batch.n_pieces++;
            batch.length += piece.length;
            if (batch.length == BATCH_BYTES) {
                g_array_append_val(copy->batches, batch);
                batch = (Batch){copy->pieces->len, 0, batch.packed_at + batch.length, 0};
            }
        }
    }
    if (batch.length > 0)
        g_array_append_val(copy->batches, batch);
}

static gboolean move_with_process(const CroftPageLocation *process, gboolean writing,
                                  const Batch *batch, const CroftRun *pieces, char *buffer,
                                  GError **error)
{
    struct iovec local = {buffer, batch->length}, remote[BATCH_PAGES];

    for (guint i = 0; i < batch->n_pieces; i++)
        remote[i] =
            (struct iovec){GSIZE_TO_POINTER(process->start + pieces[i].offset), pieces[i].length};

    gssize moved = (writing ? process_vm_writev : process_vm_readv)(process->pid, &local, 1, remote,
                                                                    batch->n_pieces, 0);
    if (moved >= 0 && (guint64)moved == batch->length)
        return TRUE;
    if (moved < 0 && errno != EFAULT)
        return croft_fail_errno(error, "Cannot reach the memory of process %d", process->pid);
    /* The mapping is whole, so a page could not be had: a hole in its file may need room. */
    return croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                      _("This host has no room for the guest's memory: delete sandboxes or "
                        "snapshots to make room"));
}

static gboolean is_zero_page(const char *page)
{
    return page[0] == 0 && memcmp(page, page + 1, CROFT_PAGE_SIZE - 1) == 0;
}

static gboolean write_sparse(int fd, const char *bytes, const CroftRun *run, GError **error)
{
    for (guint64 start = 0, end; start < run->length; start = end + CROFT_PAGE_SIZE) {
        for (end = start; end < run->length && !is_zero_page(bytes + end);)
            end += CROFT_PAGE_SIZE;
        if (!croft_fd_write_at(fd, bytes + start, end - start, (gint64)(run->offset + start),
                               error))
            return FALSE;
    }
    return TRUE;
}

static gboolean store_batch(const CroftPageLocation *to, const Batch *batch, const CroftRun *pieces,
                            char *buffer, GError **error)
{
    if (to->layout == CROFT_PAGES_IN_PROCESS)
        return move_with_process(to, TRUE, batch, pieces, buffer, error);
    if (to->layout == CROFT_PAGES_PACKED)
        return croft_fd_write_at(to->fd, buffer, batch->length,
                                 (gint64)(to->start + batch->packed_at), error);
    for (guint i = 0; i < batch->n_pieces; buffer += pieces[i++].length) {
        if (!(to->layout == CROFT_PAGES_SPARSE
                  ? write_sparse(to->fd, buffer, &pieces[i], error)
                  : croft_fd_write_at(to->fd, buffer, pieces[i].length, (gint64)pieces[i].offset,
                                      error)))
            return FALSE;
    }
    return TRUE;
}

static gboolean copy_batch(guint index, gpointer data, GError **error)
{
    /* One for each thread: fresh memory would cost as much to touch as the copy itself. */
    static GPrivate buffers = G_PRIVATE_INIT(g_free);
    const Copy *copy = data;
    const CroftPageLocation *from = copy->from;
    const Batch *batch = &g_array_index(copy->batches, Batch, index);
    const CroftRun *pieces = &g_array_index(copy->pieces, CroftRun, batch->first_piece);

    if (g_private_get(&buffers) == NULL)
        g_private_set(&buffers, g_malloc(BATCH_BYTES));

    char *buffer = g_private_get(&buffers);
    g_assert(from->layout == CROFT_PAGES_IN_PROCESS || from->layout == CROFT_PAGES_PACKED);
    return (from->layout == CROFT_PAGES_PACKED
                ? read_at(from->fd, buffer, batch->length, from->start + batch->packed_at, error)
                : move_with_process(from, FALSE, batch, pieces, buffer, error)) &&
           store_batch(copy->to, batch, pieces, buffer, error);
}

gboolean croft_pages_copy(GArray *runs, const CroftPageLocation *from, const CroftPageLocation *to,
                          GError **error)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(CroftRun));
    g_autoptr(GArray) batches = g_array_new(FALSE, FALSE, sizeof(Batch));
    Copy copy = {pieces, batches, from, to};

    plan(&copy, runs);
    return croft_parallel(batches->len, MIN(g_get_num_processors(), COPY_THREADS_MAX), copy_batch,
                          &copy, error);
}

static void locate_after_index(int fd, guint64 n_runs, CroftPageLocation *location)
{
    guint64 end = sizeof(Index) + n_runs * sizeof(CroftRun);

    *location =
        (CroftPageLocation){CROFT_PAGES_PACKED, .fd = fd,
                            .start = (end + CROFT_PAGE_SIZE - 1) & -(guint64)CROFT_PAGE_SIZE};
}

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

gboolean croft_pages_write_index(int fd, GArray *runs, guint64 size, CroftPageLocation *location,
                                 GError **error)
{
    Index index = {.memory_size = size, .n_runs = runs->len};

    memcpy(index.magic, INDEX_MAGIC, sizeof index.magic);
    locate_after_index(fd, runs->len, location);
    if (ftruncate(fd, (off_t)(location->start + croft_runs_length(runs))) < 0)
        return croft_fail_errno(error, "Cannot save the guest's memory");
    return croft_fd_write_at(fd, &index, sizeof index, 0, error) &&
           croft_fd_write_at(fd, runs->data, runs->len * sizeof(CroftRun), sizeof index, error);
}

static gboolean are_valid(GArray *runs, guint64 size)
{
    guint64 end = 0;

    for (guint i = 0; i < runs->len; i++) {
        const CroftRun *run = &g_array_index(runs, CroftRun, i);

        if ((run->offset | run->length) % CROFT_PAGE_SIZE != 0 || run->offset < end ||
            run->offset > size || run->length > size - run->offset)
            return FALSE;
        end = run->offset + run->length;
    }
    return TRUE;
}

GArray *croft_pages_read_index(int fd, guint64 size, CroftPageLocation *location, GError **error)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(CroftRun));
    struct stat file;
    Index index;

    if (!read_at(fd, &index, sizeof index, 0, error))
        return NULL;
    if (memcmp(index.magic, INDEX_MAGIC, sizeof index.magic) == 0 && index.memory_size == size &&
        index.n_runs <= size / CROFT_PAGE_SIZE) {
        g_array_set_size(runs, index.n_runs);
        if (!read_at(fd, runs->data, runs->len * sizeof(CroftRun), sizeof index, error))
            return NULL;
        locate_after_index(fd, runs->len, location);
        if (are_valid(runs, size) && fstat(fd, &file) == 0 &&
            (guint64)file.st_size == location->start + croft_runs_length(runs))
            return g_steal_pointer(&runs);
    }
    croft_fail(error, CROFT_ERROR_INTERNAL, "The saved pages are damaged or cut short");
    return NULL;
}
