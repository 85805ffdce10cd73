/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A volume's filesystem, through the messages that a guest sends. */
#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <linux/fuse.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel/volume.h"
#include "common/file.h"
#include "support/suite.h"
#include "volume/inode.h"
#include "volume/locks.h"
#include "volume/session.h"
#include "volume/sync.h"

#define SIZE (1024 * 1024)
#define STEPS 1500

static char *folder;
static CroftFs *fs;
static CroftFuseSession *writer;
static GByteArray *sent, *reply;

static void open_volume(void)
{
    g_autoptr(GError) error = NULL;

    croft_assert_ok(fs = croft_fs_open(folder, &error), error);
    croft_assert_ok(croft_fs_load_locks(fs, &error), error);
    fs->size = SIZE;
    writer = croft_fuse_session_new(fs, "writer", FALSE);
}

/* As if the server had been killed, and started again. */
static void crash(void)
{
    croft_fuse_session_free(writer);
    croft_fs_close(fs);
    open_volume();
}

static void setup(void)
{
    /* In memory, since each change is synced. */
    folder = g_mkdtemp(g_strdup("/dev/shm/croft-volume-XXXXXX"));
    sent = g_byte_array_new();
    reply = g_byte_array_new();
    open_volume();
}

static void teardown(void)
{
    croft_fuse_session_free(writer);
    croft_fs_close(fs);
    ck_assert(croft_file_remove_tree(folder, NULL));
    g_free(folder);
    g_byte_array_unref(sent);
    g_byte_array_unref(reply);
}

/* Sends the last message again, and leaves the reply's body. Returns its errno. */
static int send_as(CroftFuseSession *session, CroftVolumeMessageKind kind)
{
    struct fuse_out_header out = {0};

    ((CroftVolumeHeader *)sent->data)->kind = kind;
    croft_fuse_session_feed(session, sent->data, sent->len);
    g_byte_array_set_size(reply, 0);
    ck_assert_int_eq(croft_fuse_session_step(session, reply), CROFT_FUSE_ANSWERED);
    while (out.unique == 0 && reply->len > 0) {
        memcpy(&out, reply->data, sizeof out);
        g_byte_array_remove_range(reply, 0, out.unique == 0 ? out.len : sizeof out);
    }
    return -out.error;
}

/* @text and @more may be NULL. Each gets its NUL, unless this is a write. */
static int ask(CroftFuseSession *session, guint32 opcode, guint64 inode, const void *in, gsize size,
               const char *text, const char *more)
{
    static guint64 unique;
    struct fuse_in_header header = {0, opcode, ++unique, inode};

    g_byte_array_set_size(sent, sizeof(CroftVolumeHeader));
    g_byte_array_append(sent, (const guint8 *)&header, sizeof header);
    if (size > 0)
        g_byte_array_append(sent, in, size);
    if (text != NULL)
        g_byte_array_append(sent, (const guint8 *)text, strlen(text) + (opcode != FUSE_WRITE));
    if (more != NULL)
        g_byte_array_append(sent, (const guint8 *)more, strlen(more) + 1);
    *(CroftVolumeHeader *)sent->data =
        (CroftVolumeHeader){0, sent->len - sizeof(CroftVolumeHeader), 7};
    return send_as(session, CROFT_VOLUME_REQUEST);
}

#define IN(type, ...) &(struct fuse_##type##_in){__VA_ARGS__}, sizeof(struct fuse_##type##_in)
#define NOTHING NULL, 0
#define ENTRY ((const struct fuse_entry_out *)reply->data)

/* 0 if there is none. */
static guint64 find(const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    guint64 id = CROFT_FS_ROOT;

    for (char **name = names; *name != NULL && !g_str_equal(*name, "."); name++) {
        if (ask(writer, FUSE_LOOKUP, id, NOTHING, *name, NULL) != 0)
            return 0;
        id = ENTRY->nodeid;
    }
    return id;
}

/* It is left open. */
static guint64 create(const char *name, const char *text)
{
    ck_assert_int_eq(ask(writer, FUSE_CREATE, CROFT_FS_ROOT, IN(create, O_RDWR, 0644), name, NULL),
                     0);

    guint64 id = ENTRY->nodeid;
    ck_assert_int_eq(ask(writer, FUSE_WRITE, id, IN(write, .size = strlen(text)), text, NULL), 0);
    return id;
}

static int read_file(CroftFuseSession *session, guint64 id)
{
    return ask(session, FUSE_READ, id, IN(read, .size = SIZE), NULL, NULL);
}

static void declare_open(CroftFuseSession *session, guint64 id)
{
    struct {
        CroftVolumeHeader header;
        CroftVolumeOpenFile file;
    } message = {{CROFT_VOLUME_OPEN_FILES, sizeof message.file}, {id, 1}};

    croft_fuse_session_feed(session, &message, sizeof message);
    ck_assert_int_eq(croft_fuse_session_step(session, reply), CROFT_FUSE_ANSWERED);
}

static char *random_path(GRand *rand)
{
    GString *path = g_string_new(NULL);

    for (int depth = g_rand_int_range(rand, 1, 4); depth > 0; depth--)
        g_string_append_printf(path, "%c%s", 'a' + g_rand_int_range(rand, 0, 2),
                               depth > 1 ? "/" : "");
    return g_string_free(path, FALSE);
}

/* Does one thing to the volume and to the folder @model, and returns the two errors. */
static void act(GRand *rand, int model, int *ours, int *theirs)
{
    g_autofree char *path = random_path(rand), *other = random_path(rand);
    g_autofree char *above = g_path_get_dirname(path), *other_above = g_path_get_dirname(other);
    const char *name = path + strlen(path) - 1, *other_name = other + strlen(other) - 1;
    guint64 parent = find(above), other_parent = find(other_above), id = find(path);
    guint32 offset = g_rand_int_range(rand, 0, 9000);
    croft_autofd int fd = -1;

    switch (g_rand_int_range(rand, 0, 9)) {
    case 0:
    case 1:
        *ours = ask(writer, FUSE_MKDIR, parent, IN(mkdir, 0755), name, NULL);
        *theirs = mkdirat(model, path, 0755);
        break;
    case 2:
        *ours = ask(writer, FUSE_MKNOD, parent, IN(mknod, S_IFREG | 0644), name, NULL);
        *theirs = mknodat(model, path, S_IFREG | 0644, 0);
        break;
    case 3:
        *ours = ask(writer, FUSE_UNLINK, parent, NOTHING, name, NULL);
        *theirs = unlinkat(model, path, 0);
        break;
    case 4:
        *ours = ask(writer, FUSE_RMDIR, parent, NOTHING, name, NULL);
        *theirs = unlinkat(model, path, AT_REMOVEDIR);
        break;
    case 5:
        *ours = ask(writer, FUSE_RENAME, parent, IN(rename, other_parent), name, other_name);
        *theirs = renameat(model, path, model, other);
        break;
    case 6:
        *ours = ask(writer, FUSE_LINK, other_parent, IN(link, id), other_name, NULL);
        *theirs = linkat(model, path, model, other, 0);
        break;
    case 7:
        *ours = ask(writer, FUSE_SETATTR, id, IN(setattr, FATTR_SIZE, .size = offset), NULL, NULL);
        *theirs = ftruncate(fd = openat(model, path, O_WRONLY), offset);
        break;
    default:
        *ours = ask(writer, FUSE_WRITE, id, IN(write, .offset = offset, .size = strlen(other)),
                    other, NULL);
        *theirs =
            (int)MIN(pwrite(fd = openat(model, path, O_WRONLY), other, strlen(other), offset), 0);
    }
}

static void assert_same(const char *model, const char *path, int depth)
{
    g_autofree char *real = g_build_filename(model, path, NULL), *contents = NULL;
    guint64 id = find(path);
    struct stat status;
    gsize size;

    ck_assert_msg((id != 0) == (lstat(real, &status) == 0), "%s", path);
    if (id != 0 && S_ISREG(status.st_mode)) {
        ck_assert_int_eq(ENTRY->attr.nlink, status.st_nlink);
        ck_assert(g_file_get_contents(real, &contents, &size, NULL));
        ck_assert_int_eq(read_file(writer, id), 0);
        ck_assert(reply->len == size && (size == 0 || memcmp(reply->data, contents, size) == 0));
    }
    for (char name = 'a'; id != 0 && name <= 'b'; name++) {
        g_autofree char *inner =
            depth > 0 ? g_strdup_printf("%s/%c", path, name) : g_strdup_printf("%c", name);

        assert_same(model, inner, depth + 1);
    }
}

START_TEST(test_it_does_as_linux_does_through_crashes_and_repeats)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autofree char *path = g_build_filename(folder, "model", NULL);
    int succeeded = 0;

    ck_assert_int_eq(mkdir(path, 0700), 0);

    croft_autofd int model = open(path, O_RDONLY);
    for (int step = 0; step < STEPS; step++) {
        int ours, theirs;

        act(rand, model, &ours, &theirs);
        ck_assert_msg((ours == 0) == (theirs == 0), "step %d: %s", step, g_strerror(ours));
        succeeded += ours == 0;
        if (g_rand_int_range(rand, 0, 20) == 0) {
            gint64 used = croft_fs_count_used(fs);

            if (g_rand_boolean(rand))
                ck_assert_int_eq(croft_fs_sync_all(fs, 0), 0);
            crash();
            ck_assert_int_eq(croft_fs_count_used(fs), used);
            ck_assert_int_eq(send_as(writer, CROFT_VOLUME_REPEAT), ours);
        }
        assert_same(path, ".", 0);
    }
    ck_assert_int_gt(succeeded, STEPS / 10);
}
END_TEST

START_TEST(test_a_repeated_append_or_create_runs_once)
{
    ck_assert_int_eq(ask(writer, FUSE_CREATE, CROFT_FS_ROOT,
                         IN(create, O_WRONLY | O_APPEND | O_EXCL), "log", NULL),
                     0);
    crash();
    ck_assert_int_eq(send_as(writer, CROFT_VOLUME_REPEAT), 0);

    guint64 id = ENTRY->nodeid, handle = ((const struct fuse_open_out *)(ENTRY + 1))->fh;
    for (int i = 0; i < 2; i++) {
        ck_assert_int_eq(ask(writer, FUSE_WRITE, id,
                             IN(write, handle, .size = 2, .flags = O_APPEND), "ab", NULL),
                         0);
        ck_assert_int_eq(send_as(writer, CROFT_VOLUME_REPEAT), 0);
    }
    /* The repeat opened it too. */
    ck_assert_int_eq(ask(writer, FUSE_UNLINK, CROFT_FS_ROOT, NOTHING, "log", NULL), 0);
    ck_assert_int_eq(read_file(writer, id), 0);
    ck_assert_int_eq(reply->len, 4);
}
END_TEST

#define LINE_BYTES 20000

/* Of the request that was sent last. */
static void renumber(guint64 number)
{
    ((struct fuse_in_header *)(sent->data + sizeof(CroftVolumeHeader)))->unique = number;
}

static _Noreturn void append_until_killed(volatile guint64 *number)
{
    open_volume();
    fs->size = G_MAXINT32;
    for (;;) {
        renumber(++*number);
        croft_fuse_session_feed(writer, sent->data, sent->len);
        croft_fuse_session_step(writer, g_byte_array_set_size(reply, 0));
    }
}

START_TEST(test_an_append_runs_once_wherever_the_server_is_killed)
{
    volatile guint64 *number =
        mmap(NULL, sizeof *number, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autofree char *line = g_strnfill(LINE_BYTES, 'x');
    guint64 id = create("log", "");

    *number = G_MAXUINT32;
    for (int round = 0; round < 40; round++) {
        guint64 first = *number;

        ck_assert_int_eq(ask(writer, FUSE_SETATTR, id, IN(setattr, FATTR_SIZE), NULL, NULL), 0);
        ck_assert_int_eq(ask(writer, FUSE_WRITE, id,
                             IN(write, 1, .size = LINE_BYTES, .flags = O_APPEND), line, NULL),
                         0);
        croft_fuse_session_free(writer);
        croft_fs_close(fs);

        pid_t server = fork();
        if (server == 0)
            append_until_killed(number);
        while (*number == first)
            g_usleep(100);
        g_usleep(g_rand_int_range(rand, 0, 2000));
        kill(server, SIGKILL);
        waitpid(server, NULL, 0);

        open_volume();
        fs->size = G_MAXINT32;
        renumber(*number);
        ck_assert_int_eq(send_as(writer, CROFT_VOLUME_REPEAT), 0);
        ck_assert_uint_eq(find("log"), id);
        ck_assert_uint_eq(ENTRY->attr.size, (*number - first + 1) * LINE_BYTES);
    }
}
END_TEST

/* Whatever the operation, and whatever follows its header. */
START_TEST(test_a_reader_changes_nothing)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    guint64 id = create("\1", "text");
    g_autoptr(CroftFuseSession) reader = croft_fuse_session_new(fs, "reader", TRUE);
    guint8 body[128];

    ck_assert_int_eq(croft_fs_sync_all(fs, 0), 0);
    for (int i = 0; i < 20000; i++) {
        for (gsize at = 0; at < sizeof body; at++)
            body[at] = g_rand_int_range(rand, 0, 8) == 0 ? g_rand_int_range(rand, 0, 256)
                                                         : g_rand_int_range(rand, 0, 2);
        ask(reader, i % 64, g_rand_boolean(rand) ? id : CROFT_FS_ROOT, body,
            g_rand_int_range(rand, 0, sizeof body), NULL, NULL);
        send_as(reader, CROFT_VOLUME_REPEAT);
    }
    ck_assert(fs->is_clean);
    ck_assert_int_eq(read_file(reader, id), 0);
    ck_assert_mem_eq(reply->data, "text", 4);
}
END_TEST

START_TEST(test_a_reader_cannot_tell_what_another_has_open)
{
    g_autoptr(CroftFuseSession) one = croft_fuse_session_new(fs, "one", TRUE);
    g_autoptr(CroftFuseSession) other = croft_fuse_session_new(fs, "other", TRUE);
    guint64 id = create("file", "text");

    ck_assert_int_eq(ask(one, FUSE_OPEN, id, IN(open, O_RDONLY), NULL, NULL), 0);
    ck_assert_int_eq(ask(writer, FUSE_RELEASE, id, NOTHING, NULL, NULL), 0);
    ck_assert_int_eq(ask(writer, FUSE_UNLINK, CROFT_FS_ROOT, NOTHING, "file", NULL), 0);
    ck_assert_int_eq(read_file(one, id), 0);
    declare_open(other, id);
    ck_assert_int_eq(read_file(other, id), ESTALE);
    ck_assert_int_eq(ask(other, FUSE_GETATTR, id, NOTHING, NULL, NULL), ESTALE);
}
END_TEST

START_TEST(test_a_deleted_file_waits_for_its_sandbox_until_its_space_is_needed)
{
    guint64 id = create("gone", "text");

    ck_assert_int_eq(ask(writer, FUSE_FALLOCATE, id, IN(fallocate, .length = SIZE / 2), NULL, NULL),
                     0);
    ck_assert_int_eq(ask(writer, FUSE_UNLINK, CROFT_FS_ROOT, NOTHING, "gone", NULL), 0);

    guint64 other = create("other", "");
    ck_assert_int_eq(
        ask(writer, FUSE_FALLOCATE, other, IN(fallocate, .length = SIZE / 2), NULL, NULL), ENOSPC);
    crash();
    declare_open(writer, id);
    ck_assert_int_eq(read_file(writer, id), 0);
    crash();
    ck_assert_int_eq(
        ask(writer, FUSE_FALLOCATE, other, IN(fallocate, .length = SIZE / 2), NULL, NULL), 0);
    declare_open(writer, id);
    ck_assert_int_eq(read_file(writer, id), ESTALE);
}
END_TEST

START_TEST(test_a_start_mends_what_a_power_cut_left)
{
    g_autofree char *stray = g_build_filename(folder, "files/999", NULL);
    guint64 id = create("unsynced", "text");

    croft_fs_remove_contents(fs, id);
    ck_assert(g_file_set_contents(stray, "its row was lost", -1, NULL));
    crash();
    ck_assert_int_eq(read_file(writer, find("unsynced")), 0);
    ck_assert_int_eq(reply->len, 0);
    ck_assert(!g_file_test(stray, G_FILE_TEST_EXISTS));
    ck_assert_int_gt(create("new", ""), 999);
}
END_TEST

START_TEST(test_a_close_leaves_nothing_unsynced)
{
    guint64 id = create("file", "text");

    ck_assert(g_hash_table_size(fs->unsynced) > 0 && fs->has_new_files && fs->has_new_rows);
    ck_assert_int_eq(ask(writer, FUSE_FLUSH, id, IN(flush, 0), NULL, NULL), 0);
    ck_assert(g_hash_table_size(fs->unsynced) == 0 && !fs->has_new_files && !fs->has_new_rows);
}
END_TEST

/* Each sandbox's owner stands for an open file of the host's, whose locks Linux keeps alike. */
START_TEST(test_locks_conflict_as_on_linux)
{
    static const int operations[] = {[F_RDLCK] = LOCK_SH, [F_WRLCK] = LOCK_EX, [F_UNLCK] = LOCK_UN};
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(CroftFuseSession) other = croft_fuse_session_new(fs, "other", FALSE);
    g_autofree char *path = g_build_filename(folder, "model", NULL);
    CroftFuseSession *sessions[] = {writer, other};
    guint64 id = create("file", "");
    int files[4], refused = 0;

    ck_assert_int_eq(ask(other, FUSE_OPEN, id, IN(open, O_RDWR), NULL, NULL), 0);
    for (gsize i = 0; i < G_N_ELEMENTS(files); i++)
        files[i] = open(path, O_RDWR | O_CREAT, 0600);
    for (int step = 0; step < STEPS; step++) {
        guint who = g_rand_int_range(rand, 0, G_N_ELEMENTS(files));
        struct flock lock = {(short)g_rand_int_range(rand, 0, 3), SEEK_SET,
                             g_rand_int_range(rand, 0, 20), g_rand_int_range(rand, 1, 10)};
        gboolean is_flock = g_rand_int_range(rand, 0, 4) == 0;
        struct fuse_lk_in in = {
            2, who / 2, {lock.l_start, lock.l_start + lock.l_len - 1, lock.l_type}};

        if (is_flock)
            in = (struct fuse_lk_in){2, who / 2, {0, G_MAXINT64, lock.l_type}, FUSE_LK_FLOCK};

        int theirs = is_flock ? flock(files[who], operations[lock.l_type] | LOCK_NB)
                              : fcntl(files[who], F_OFD_SETLK, &lock);
        ck_assert_int_eq(ask(sessions[who % 2], FUSE_SETLK, id, &in, sizeof in, NULL, NULL),
                         theirs == 0 ? 0 : EAGAIN);
        refused += theirs != 0;
    }
    ck_assert(refused > STEPS / 10 && refused < STEPS * 9 / 10);
}
END_TEST

static int try_lock(const char *sandbox, guint64 id, guint64 byte)
{
    g_autoptr(CroftFuseSession) session = croft_fuse_session_new(fs, sandbox, FALSE);

    ck_assert_int_eq(ask(session, FUSE_OPEN, id, IN(open, O_RDWR), NULL, NULL), 0);
    return ask(session, FUSE_SETLK, id, IN(lk, 2, 1, {byte, byte, F_WRLCK}), NULL, NULL);
}

static void restart(void)
{
    crash();
    fs->recovered_at = 0;
}

START_TEST(test_a_saved_sandbox_keeps_its_locks_while_it_is_marked)
{
    g_autofree char *mark = g_build_filename(folder, "saved.saved", NULL);
    guint64 id = create("file", "");

    ck_assert(g_file_set_contents(mark, "", 0, NULL));
    ck_assert_int_eq(try_lock("saved", id, 7), 0);
    /* They need no grace period after a crash. */
    ck_assert(!croft_fs_has_locks(fs));
    restart();
    ck_assert_int_eq(try_lock("other", id, 7), EAGAIN);
    ck_assert_int_eq(try_lock("other", id, 8), 0);
    g_unlink(mark);
    ck_assert_int_eq(try_lock("other", id, 7), 0);

    /* It boots, and is saved with no lock. */
    croft_fs_resume_locks(fs, "saved");
    ck_assert(g_file_set_contents(mark, "", 0, NULL));
    restart();
    ck_assert_int_eq(try_lock("other", id, 7), 0);

    ck_assert_int_eq(try_lock("saved", id, 9), 0);
    croft_fs_resume_locks(fs, "saved");
    ck_assert(!g_file_test(mark, G_FILE_TEST_EXISTS));
    ck_assert_int_eq(try_lock("other", id, 9), EAGAIN);
}
END_TEST

START_TEST(test_a_malformed_message_ends_the_session)
{
    const CroftVolumeHeader headers[] = {
        {CROFT_VOLUME_REQUEST, CROFT_FUSE_MESSAGE_MAX + 1}, {CROFT_VOLUME_REQUEST, 0}, {99, 0}};

    for (gsize i = 0; i < G_N_ELEMENTS(headers); i++) {
        g_autoptr(CroftFuseSession) session = croft_fuse_session_new(fs, "session", FALSE);

        croft_fuse_session_feed(session, &headers[i], sizeof headers[i]);
        ck_assert_int_eq(croft_fuse_session_step(session, reply), CROFT_FUSE_MALFORMED);
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(setup, teardown,
                             test_it_does_as_linux_does_through_crashes_and_repeats,
                             test_a_repeated_append_or_create_runs_once,
                             test_an_append_runs_once_wherever_the_server_is_killed,
                             test_a_reader_changes_nothing,
                             test_a_reader_cannot_tell_what_another_has_open,
                             test_a_deleted_file_waits_for_its_sandbox_until_its_space_is_needed,
                             test_a_start_mends_what_a_power_cut_left,
                             test_a_close_leaves_nothing_unsynced, test_locks_conflict_as_on_linux,
                             test_a_saved_sandbox_keeps_its_locks_while_it_is_marked,
                             test_a_malformed_message_ends_the_session)
