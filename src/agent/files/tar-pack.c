/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/files/download.h"

#define FLUSH_SIZE (64 * 1024)
/* Fewer bytes of holes are sent as zeros, since not every reader knows sparse entries. */
#define HOLES_MIN (1024 * 1024)
/* Further files with several names are stored once for each. */
#define LINKED_FILES_MAX 200000

typedef struct {
    dev_t device;
    ino_t inode;
    char name[];
} LinkedFile;

typedef struct {
    int out;
    CroftBuffer pending, path;
    void *linked;
    size_t n_linked;
    Failure *failure;
} Packer;

static bool fail_on_path(Packer *packer)
{
    return fail_errno(packer->failure, "read", croft_buffer_text(&packer->path));
}

static bool flush(Packer *packer)
{
    bool written = io_write_all(packer->out, packer->pending.data, packer->pending.size);

    croft_buffer_consume(&packer->pending, packer->pending.size);
    return written || fail_errno(packer->failure, "send", "the archive");
}

static void add_zeros(Packer *packer, size_t size)
{
    memset(croft_buffer_reserve(&packer->pending, size), 0, size);
    packer->pending.size += size;
}

static void pad(Packer *packer, int64_t size)
{
    add_zeros(packer, -size & (TAR_BLOCK - 1));
}

/* In octal if it fits, else in base 256. */
static void put_number(char *field, size_t width, int64_t value)
{
    bool octal = value >= 0 && value >> (3 * (width - 1)) == 0;

    for (size_t i = octal ? width - 1 : width; i-- > 0; value >>= octal ? 3 : 8)
        field[i] = octal ? '0' + (value & 7) : (value & 0xff);
    if (!octal)
        field[0] |= (char)0x80;
}

#define PUT_NUMBER(field, value) put_number(field, sizeof(field), value)

static void add_header(Packer *packer, TarHeader *header)
{
    unsigned sum = 0;

    memcpy(header->magic, "ustar  ", sizeof header->magic);
    memset(header->checksum, ' ', sizeof header->checksum);
    for (size_t i = 0; i < sizeof *header; i++)
        sum += ((const uint8_t *)header)[i];
    header->checksum[6] = '\0';
    put_number(header->checksum, 7, sum);
    croft_buffer_append(&packer->pending, header, sizeof *header);
}

static void start_header(TarHeader *header, char type, const struct stat *status, int64_t size)
{
    header->type = type;
    PUT_NUMBER(header->mode, status->st_mode & ALLPERMS);
    PUT_NUMBER(header->uid, status->st_uid);
    PUT_NUMBER(header->gid, status->st_gid);
    PUT_NUMBER(header->size, size);
    PUT_NUMBER(header->mtime, status->st_mtim.tv_sec);
}

/* Text that is too long for @field goes ahead in an entry of its own. */
static void put_text(Packer *packer, char *field, const char *text, char long_type)
{
    TarHeader header = {.name = "././@LongLink"};
    size_t length = strlen(text);

    memcpy(field, text, CROFT_MIN(length, sizeof header.name));
    if (length < sizeof header.name)
        return;
    start_header(&header, long_type, &(struct stat){0}, length + 1);
    add_header(packer, &header);
    croft_buffer_append(&packer->pending, text, length + 1);
    pad(packer, length + 1);
}

static void add_entry(Packer *packer, TarHeader *header, const char *link)
{
    put_text(packer, header->link, link, 'K');
    put_text(packer, header->name, croft_buffer_text(&packer->path), 'L');
    add_header(packer, header);
}

static void add_empty_entry(Packer *packer, TarType type, const struct stat *status,
                            const char *link)
{
    TarHeader header = {0};

    start_header(&header, type, status, 0);
    add_entry(packer, &header, link);
}

/* Returns how many bytes there are to store, or -1 if the file is better stored whole. */
static int64_t find_extents(int fd, const struct stat *status, CroftBuffer *extents)
{
    int64_t stored = 0;

    if (status->st_size - status->st_blocks * 512 < HOLES_MIN)
        return -1;
    for (off_t at = 0; at < status->st_size;) {
        off_t start = lseek(fd, at, SEEK_DATA);

        if (start >= status->st_size || (start < 0 && errno == ENXIO))
            break;
        at = start >= 0 ? lseek(fd, start, SEEK_HOLE) : -1;
        if (at <= start || extents->size / sizeof(TarExtent) == TAR_EXTENTS_MAX - 1)
            return -1;
        at = CROFT_MIN(at, status->st_size);
        croft_buffer_append(extents, &(TarExtent){start, at - start}, sizeof(TarExtent));
        stored += at - start;
    }
    /* Readers take the file's length from the last one. */
    croft_buffer_append(extents, &(TarExtent){status->st_size, 0}, sizeof(TarExtent));
    return stored;
}

/* Returns whether some are left. */
static bool fill_slots(TarSlot *slots, size_t n_slots, const TarExtent **next, const TarExtent *end)
{
    for (size_t i = 0; i < n_slots && *next < end; i++, ++*next) {
        PUT_NUMBER(slots[i].offset, (*next)->offset);
        PUT_NUMBER(slots[i].size, (*next)->size);
    }
    return *next < end;
}

static bool add_range(Packer *packer, int fd, TarExtent range)
{
    const char *name = croft_buffer_text(&packer->path);

    if (range.size >= FLUSH_SIZE)
        return flush(packer) &&
               download_range(fd, range.offset, range.size, packer->out, name, packer->failure);

    ssize_t n =
        pread(fd, croft_buffer_reserve(&packer->pending, range.size), range.size, range.offset);
    if (n != range.size)
        return n < 0 ? fail_on_path(packer) : download_fail_shrunk(packer->failure, name);
    packer->pending.size += n;
    return packer->pending.size < FLUSH_SIZE || flush(packer);
}

static bool add_sparse_file(Packer *packer, int fd, const struct stat *status,
                            const CroftBuffer *extents, int64_t stored)
{
    const TarExtent *first = (const TarExtent *)extents->data, *next = first;
    const TarExtent *end = first + extents->size / sizeof *first;
    TarHeader header = {0};

    start_header(&header, 'S', status, stored);
    PUT_NUMBER(header.gnu.real_size, status->st_size);
    header.gnu.continued = fill_slots(header.gnu.slots, CROFT_COUNT(header.gnu.slots), &next, end);
    add_entry(packer, &header, "");
    while (next < end) {
        TarSlotBlock block = {0};

        block.continued = fill_slots(block.slots, CROFT_COUNT(block.slots), &next, end);
        croft_buffer_append(&packer->pending, &block, sizeof block);
    }
    for (next = first; next < end; next++) {
        if (!add_range(packer, fd, *next))
            return false;
    }
    pad(packer, stored);
    return true;
}

static int compare_linked(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(LinkedFile, name));
}

/* The name that this file is already stored under, if any. */
static const char *find_other_name(Packer *packer, const struct stat *status)
{
    LinkedFile *const *known =
        tfind(&(LinkedFile){status->st_dev, status->st_ino}, &packer->linked, compare_linked);

    if (known != NULL)
        return (*known)->name;
    if (packer->n_linked++ < LINKED_FILES_MAX) {
        LinkedFile *file = croft_allocate(sizeof *file + packer->path.size + 1);

        file->device = status->st_dev;
        file->inode = status->st_ino;
        memcpy(file->name, packer->path.data, packer->path.size);
        if (tsearch(file, &packer->linked, compare_linked) == NULL)
            free(file);
    }
    return NULL;
}

static bool add_measured_file(Packer *packer, int fd, const struct stat *status)
{
    CROFT_AUTO_BUFFER(contents);
    TarHeader header = {0};

    if (!io_read_all(fd, &contents, DOWNLOAD_MEASURED_SIZE_MAX))
        return fail_on_path(packer);
    start_header(&header, TAR_FILE, status, contents.size);
    add_entry(packer, &header, "");
    croft_buffer_append(&packer->pending, contents.data, contents.size);
    pad(packer, contents.size);
    return true;
}

static bool add_open_file(Packer *packer, int fd)
{
    CROFT_AUTO_BUFFER(extents);
    TarHeader header = {0};
    struct stat status;

    if (fstat(fd, &status) < 0)
        return fail_on_path(packer);

    const char *other = status.st_nlink > 1 ? find_other_name(packer, &status) : NULL;
    if (other != NULL) {
        add_empty_entry(packer, TAR_HARD_LINK, &status, other);
        return true;
    }
    if (status.st_blocks == 0 && status.st_size <= DOWNLOAD_UNTRUSTED_SIZE_MAX)
        return add_measured_file(packer, fd, &status);

    int64_t stored = find_extents(fd, &status, &extents);
    if (stored >= 0)
        return add_sparse_file(packer, fd, &status, &extents, stored);

    start_header(&header, TAR_FILE, &status, status.st_size);
    add_entry(packer, &header, "");
    if (!add_range(packer, fd, (TarExtent){0, status.st_size}))
        return false;
    pad(packer, status.st_size);
    return true;
}

static bool add_file(Packer *packer, int dir, const char *name)
{
    AUTO_FD fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    return fd >= 0 ? add_open_file(packer, fd) : errno == ENOENT || fail_on_path(packer);
}

static bool add_symlink(Packer *packer, int dir, const char *name, const struct stat *status)
{
    static char target[PATH_MAX + 1];
    ssize_t length = readlinkat(dir, name, target, PATH_MAX);

    if (length < 0)
        return errno == ENOENT || fail_on_path(packer);
    target[length] = '\0';
    add_empty_entry(packer, TAR_SYMLINK, status, target);
    return true;
}

static bool add_contents(Packer *packer, int parent, const char *name, int depth);

/* What vanishes on the way is left out. */
static bool add_any(Packer *packer, int dir, const struct dirent *entry, int depth)
{
    struct stat status = {.st_mode = S_IFREG};

    if (entry->d_type != DT_REG && fstatat(dir, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || fail_on_path(packer);

    switch (status.st_mode & S_IFMT) {
    case S_IFREG:
        return add_file(packer, dir, entry->d_name);
    case S_IFLNK:
        return add_symlink(packer, dir, entry->d_name, &status);
    case S_IFDIR:
        croft_buffer_append(&packer->path, "/", 1);
        add_empty_entry(packer, TAR_FOLDER, &status, "");
        return add_contents(packer, dir, entry->d_name, depth + 1);
    case S_IFIFO:
        add_empty_entry(packer, TAR_FIFO, &status, "");
        return true;
    default:
        return true;
    }
}

static bool add_contents(Packer *packer, int parent, const char *name, int depth)
{
    size_t prefix = packer->path.size;

    if (depth > TAR_DEPTH_MAX)
        return fail(packer->failure, "too_large", "Folders are nested more than %d deep",
                    TAR_DEPTH_MAX);

    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_DIR dir = fd >= 0 ? fdopendir(fd) : NULL;
    if (dir == NULL) {
        io_close(&fd);
        return errno == ENOENT || fail_on_path(packer);
    }
    for (struct dirent *entry; (entry = io_next_entry(dir)) != NULL; packer->path.size = prefix) {
        croft_buffer_append(&packer->path, entry->d_name, strlen(entry->d_name));
        if (!add_any(packer, fd, entry, depth) ||
            (packer->pending.size >= FLUSH_SIZE && !flush(packer)))
            return false;
    }
    return errno == 0 || fail_on_path(packer);
}

static bool finish(Packer *packer, bool packed)
{
    if (packed) {
        add_zeros(packer, 2 * TAR_BLOCK);
        packed = flush(packer);
    }
    tdestroy(packer->linked, free);
    croft_buffer_free(&packer->pending);
    croft_buffer_free(&packer->path);
    return packed;
}

bool tar_pack(int dir, int out, Failure *failure)
{
    Packer packer = {.out = out, .failure = failure};

    return finish(&packer, add_contents(&packer, dir, ".", 0));
}

bool tar_pack_file(int fd, const char *name, int out, Failure *failure)
{
    Packer packer = {.out = out, .failure = failure};

    text_join(&packer.path, name, NULL);
    return finish(&packer, add_open_file(&packer, fd));
}
