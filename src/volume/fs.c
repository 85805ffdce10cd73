/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"

#define NANOSECONDS 1000000000
#define ID_TEXT_MAX 24
/* More than a power cut can lose of the numbers that were given out. */
#define IDS_SKIPPED (1 << 20)

/*
 * An inode without links is still open, or was when its sandbox left. A file's size and mtime are
 * those of its host file. Names and targets are any bytes, so they are read with hex().
 */
/* clang-format off */
static const char *const migrations[] = {
    "CREATE TABLE state (clean INTEGER NOT NULL, bytes INTEGER NOT NULL, names INTEGER NOT NULL,"
    "  syncs INTEGER NOT NULL) STRICT;"
    "INSERT INTO state VALUES (1, 0, 0, 0);"
    "CREATE TABLE inodes (id INTEGER PRIMARY KEY AUTOINCREMENT, mode INTEGER NOT NULL,"
    "  uid INTEGER NOT NULL, gid INTEGER NOT NULL, links INTEGER NOT NULL,"
    "  mtime INTEGER NOT NULL, ctime INTEGER NOT NULL, target TEXT) STRICT;"
    "CREATE INDEX orphans ON inodes (ctime) WHERE links = 0;"
    /* The root has mode 40777, so that an image's user can write there whatever its id. */
    "INSERT INTO inodes VALUES (1, 16895, 1000, 1000, 1, unixepoch() * 1000000000,"
    "  unixepoch() * 1000000000, NULL);"
    /* An entry's id is its place in a listing, which changes to the others must not move. */
    "CREATE TABLE entries (id INTEGER PRIMARY KEY AUTOINCREMENT, parent INTEGER NOT NULL,"
    "  name TEXT NOT NULL, inode INTEGER NOT NULL, UNIQUE (parent, name)) STRICT;"
    "CREATE INDEX entries_in_order ON entries (parent);"
    "CREATE INDEX entries_of_inode ON entries (inode);"
    /* The latest replies to requests that must not run twice, in base64. */
    "CREATE TABLE replies (id INTEGER PRIMARY KEY, session INTEGER NOT NULL,"
    "  request INTEGER NOT NULL, reply TEXT NOT NULL) STRICT;",

    "ALTER TABLE replies ADD inode INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE replies ADD size_before INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE replies ADD size_after INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE saved_locks (sandbox TEXT NOT NULL, inode INTEGER NOT NULL,"
    "  first INTEGER NOT NULL, last INTEGER NOT NULL, type INTEGER NOT NULL,"
    "  is_flock INTEGER NOT NULL) STRICT;"
    "CREATE INDEX saved_locks_of_sandbox ON saved_locks (sandbox);",
    NULL,
};
/* clang-format on */

gint64 croft_fs_now(void)
{
    return g_get_real_time() * 1000;
}

gint64 croft_fs_nanoseconds(gint64 seconds, gint64 nanoseconds)
{
    gint64 limit = G_MAXINT64 / NANOSECONDS - 1;

    return CLAMP(seconds, -limit, limit) * NANOSECONDS + CLAMP(nanoseconds, 0, NANOSECONDS - 1);
}

struct timespec croft_fs_timespec(gint64 nanoseconds)
{
    gint64 rest = nanoseconds % NANOSECONDS;

    return (struct timespec){nanoseconds / NANOSECONDS - (rest < 0),
                             rest < 0 ? rest + NANOSECONDS : rest};
}

gint64 croft_fs_space_for(gint64 bytes)
{
    return (MAX(bytes, 1) + CROFT_FS_BLOCK_BYTES - 1) / CROFT_FS_BLOCK_BYTES * CROFT_FS_BLOCK_BYTES;
}

static const char *name_of(guint64 id, char text[ID_TEXT_MAX])
{
    g_snprintf(text, ID_TEXT_MAX, "%" G_GUINT64_FORMAT, id);
    return text;
}

int croft_fs_open_contents(CroftFs *fs, guint64 id, int flags)
{
    char name[ID_TEXT_MAX];

    return openat(fs->contents, name_of(id, name), flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

void croft_fs_remove_contents(CroftFs *fs, guint64 id)
{
    char name[ID_TEXT_MAX];

    unlinkat(fs->contents, name_of(id, name), 0);
}

int croft_fs_errno(GError *taken)
{
    g_autoptr(GError) error = taken;

    if (error->code == CROFT_ERROR_NOT_FOUND)
        return ENOENT;
    if (error->code == CROFT_ERROR_NAME_TAKEN)
        return EEXIST;
    if (error->code == CROFT_ERROR_CAPACITY_EXCEEDED)
        return ENOSPC;
    g_warning("%s", error->message);
    return EIO;
}

char *croft_fs_decode_text(GVariant *row, const char *column)
{
    const char *hex = croft_vardict_text(row, column);
    char *text = g_malloc0(strlen(hex) / 2 + 1);

    for (gsize i = 0; hex[2 * i] != '\0'; i++)
        text[i] =
            (char)(g_ascii_xdigit_value(hex[2 * i]) << 4 | g_ascii_xdigit_value(hex[2 * i + 1]));
    return text;
}

int croft_fs_begin_change(CroftFs *fs)
{
    GError *error = NULL;

    if (fs->is_clean && !croft_database_write(fs->database, CROFT_COMMIT_DURABLE, &error,
                                              "UPDATE state SET clean = 0", ""))
        return croft_fs_errno(error);
    fs->is_clean = FALSE;
    fs->changed_at = g_get_monotonic_time();
    return 0;
}

typedef struct {
    CroftFs *fs;
    CroftFsFunc func;
    gpointer data;
    int result;
} Transaction;

static gboolean run_transaction(gpointer data, GError **error)
{
    Transaction *transaction = data;

    return (transaction->result = transaction->func(transaction->fs, transaction->data)) == 0;
}

int croft_fs_transact(CroftFs *fs, CroftFsFunc func, gpointer data)
{
    if (fs->in_transaction)
        return func(fs, data);

    Transaction transaction = {fs, func, data, croft_fs_begin_change(fs)};
    gint64 names = fs->names;
    guint deleted = fs->deleted->len;
    GError *error = NULL;

    if (transaction.result != 0)
        return transaction.result;
    fs->in_transaction = TRUE;
    fs->bytes_added = 0;
    if (croft_database_transact(fs->database, CROFT_COMMIT_LAZY, run_transaction, &transaction,
                                &error)) {
        fs->has_new_rows = TRUE;
    } else {
        fs->names = names;
        fs->bytes -= fs->bytes_added;
        g_array_set_size(fs->deleted, deleted);
    }
    fs->in_transaction = FALSE;
    return error != NULL ? croft_fs_errno(error) : transaction.result;
}

/* Host files whose rows were deleted, or were never committed. */
static gboolean remove_stray_contents(CroftFs *fs, GError **error)
{
    DIR *folder = fdopendir(openat(fs->contents, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    gboolean done = TRUE;

    if (folder == NULL)
        return croft_fail_errno(error, "Cannot list the files");
    for (const struct dirent *entry; done && (entry = readdir(folder)) != NULL;) {
        gint64 id = g_ascii_strtoll(entry->d_name, NULL, 10);
        g_autoptr(GPtrArray) rows = croft_database_query(
            fs->database, error, "SELECT id FROM inodes WHERE id = ?", "x", id);

        done = rows != NULL;
        if (done && id > 0 && rows->len == 0)
            croft_fs_remove_contents(fs, id);
    }
    closedir(folder);
    return done;
}

/* A file that was made just before a power cut may have a row and no host file. */
static gboolean add_up_inode(CroftFs *fs, GVariant *row, GError **error)
{
    struct stat status = {.st_size = croft_vardict_number(row, "size")};

    if (S_ISREG(croft_vardict_number(row, "mode"))) {
        croft_autofd int fd =
            croft_fs_open_contents(fs, croft_vardict_number(row, "id"), O_RDONLY | O_CREAT);

        if (fd < 0 || fstat(fd, &status) < 0)
            return croft_fail_errno(error, "Cannot open a file");
    }
    fs->bytes += croft_fs_space_for(status.st_size);
    return TRUE;
}

/* See replies.h. Only the newest can be unfinished. */
static gboolean undo_unfinished_append(CroftFs *fs, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        fs->database, error,
        "SELECT * FROM replies WHERE id = (SELECT max(id) FROM replies) AND inode != 0", "");

    if (rows == NULL || rows->len == 0)
        return rows != NULL;

    GVariant *row = rows->pdata[0];
    croft_autofd int fd = croft_fs_open_contents(fs, croft_vardict_number(row, "inode"), O_WRONLY);
    gint64 before = croft_vardict_number(row, "size_before");
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 ||
        status.st_size >= croft_vardict_number(row, "size_after"))
        return TRUE;
    if (status.st_size > before && ftruncate(fd, before) < 0)
        return croft_fail_errno(error, "Cannot shorten a file");
    return CROFT_FS_WRITE(fs, error, "DELETE FROM replies WHERE id = ?", "x",
                          croft_vardict_number(row, "id"));
}

static gboolean recover(CroftFs *fs, GError **error)
{
    g_autoptr(GVariant) entries =
        croft_database_get(fs->database, error, "SELECT count(*) AS names FROM entries", "");

    if (entries == NULL || !remove_stray_contents(fs, error) || !undo_unfinished_append(fs, error))
        return FALSE;
    fs->names = croft_vardict_number(entries, "names");
    fs->bytes = 0;
    for (gint64 last = CROFT_FS_ROOT;;) {
        g_autoptr(GPtrArray) rows =
            croft_database_query(fs->database, error,
                                 "SELECT id, mode, length(CAST(target AS BLOB)) AS size FROM inodes"
                                 " WHERE id > ? ORDER BY id LIMIT 1000",
                                 "x", last);

        if (rows == NULL)
            return FALSE;
        if (rows->len == 0)
            break;
        for (guint i = 0; i < rows->len; i++) {
            if (!add_up_inode(fs, rows->pdata[i], error))
                return FALSE;
        }
        last = croft_vardict_number(rows->pdata[rows->len - 1], "id");
    }
    fs->has_new_files = TRUE;
    fs->recovered_at = g_get_monotonic_time();
    /* Saved memory may know a number whose row was lost. It must not come to mean another file. */
    return croft_database_write(fs->database, CROFT_COMMIT_DURABLE, error,
                                "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'inodes'",
                                "i", IDS_SKIPPED);
}

static gboolean load(CroftFs *fs, const char *folder, GError **error)
{
    g_autofree char *database = g_build_filename(folder, "volume.db", NULL);
    g_autofree char *contents = g_build_filename(folder, "files", NULL);
    gboolean is_new = !g_file_test(contents, G_FILE_TEST_EXISTS);

    /* New records would make every file a stray one. */
    if (!is_new && !g_file_test(database, G_FILE_TEST_EXISTS))
        return croft_fail(error, CROFT_ERROR_INTERNAL, "volume.db is missing");
    if ((fs->database = croft_database_open(database, 1, migrations, error)) == NULL)
        return FALSE;

    g_autoptr(GVariant) state = croft_database_get(fs->database, error, "SELECT * FROM state", "");
    if (state == NULL)
        return FALSE;
    if (is_new && croft_vardict_number(state, "syncs") == 0 &&
        !(croft_file_sync(folder, error) &&
          (mkdir(contents, 0700) == 0 || croft_fail_errno(error, "Cannot make %s", contents)) &&
          croft_file_sync(folder, error)))
        return FALSE;
    if ((fs->folder = croft_file_open(folder, O_RDONLY | O_DIRECTORY, 0, error)) < 0 ||
        (fs->contents = croft_file_open(contents, O_RDONLY | O_DIRECTORY, 0, error)) < 0)
        return FALSE;
    fs->bytes = croft_vardict_number(state, "bytes");
    fs->names = croft_vardict_number(state, "names");
    fs->is_clean = croft_vardict_number(state, "clean") != 0;
    return fs->is_clean || recover(fs, error);
}

CroftFs *croft_fs_open(const char *folder, GError **error)
{
    g_autoptr(CroftFs) fs = g_new0(CroftFs, 1);

    g_mutex_init(&fs->lock);
    g_mutex_init(&fs->sync_lock);
    fs->folder = fs->contents = -1;
    fs->clients = g_ptr_array_new();
    fs->locks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    fs->versions = g_hash_table_new(NULL, NULL);
    fs->unsynced = g_hash_table_new(NULL, NULL);
    fs->failed = g_hash_table_new(NULL, NULL);
    fs->deleted = g_array_new(FALSE, FALSE, sizeof(guint64));
    return load(fs, folder, error) ? g_steal_pointer(&fs) : NULL;
}

void croft_fs_close(CroftFs *fs)
{
    g_clear_pointer(&fs->database, croft_database_close);
    croft_fd_clear(&fs->folder);
    croft_fd_clear(&fs->contents);
    g_ptr_array_unref(fs->clients);
    g_hash_table_unref(fs->locks);
    g_hash_table_unref(fs->versions);
    g_hash_table_unref(fs->unsynced);
    g_hash_table_unref(fs->failed);
    g_array_unref(fs->deleted);
    g_mutex_clear(&fs->lock);
    g_mutex_clear(&fs->sync_lock);
    g_free(fs);
}
