/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Our reading of an ext4 journal against debugfs's replay, and filesystems damaged at random. */
#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "job/filesystem.h"
#include "support/disks.h"

#define HERE croft_test_folder
#define SIZE (16 << 20)
#define FILE_BLOCKS 24

static gboolean append(gint64 offset, const guint8 *bytes, gsize length, gpointer array,
                       GError **error)
{
    g_byte_array_append(array, bytes, length);
    return TRUE;
}

static GBytes *read_file(const char *disk, const char *path, GError **error)
{
    croft_autofd int fd = croft_test_open(HERE, disk, O_RDONLY);
    g_autoptr(CroftChain) chain = croft_chain_new(NULL, 0, fd, SIZE, error);
    g_autoptr(CroftFilesystem) filesystem = croft_filesystem_open(chain, error);
    g_autoptr(GByteArray) content = g_byte_array_new();
    CroftNode node;

    if (filesystem == NULL || !croft_filesystem_resolve(filesystem, path, &node, error))
        return NULL;
    if (croft_node_size(&node) <= SIZE &&
        !croft_filesystem_read(filesystem, &node, (CroftByteRange){0, croft_node_size(&node)},
                               append, content, error))
        return NULL;
    return g_byte_array_free_to_bytes(g_steal_pointer(&content));
}

static GBytes *must_read(const char *disk)
{
    g_autoptr(GError) error = NULL;
    GBytes *content = read_file(disk, "/link", &error);

    croft_assert_ok(content, error);
    return content;
}

static void make_filesystem(int block_size, const char *features)
{
    croft_test_do(
        HERE,
        "rm -rf disk tree; mkdir -p tree/folder; ln -s folder/file tree/link;"
        "seq 99999 | head -c %d >tree/folder/file; mkfs.ext4 -q -b %d -O %s -d tree disk 16M",
        FILE_BLOCKS * block_size, block_size, features);
}

static void append_blocks(GString *script, GRand *rand, const char *flag, char **blocks, int count)
{
    int first = g_rand_int_range(rand, 0, FILE_BLOCKS);

    for (int i = 0; i < count; i++)
        g_string_append_printf(script, "%s%s", i == 0 ? flag : ",",
                               blocks[(first + i * 5) % FILE_BLOCKS]);
}

/* Each writes or revokes some of the file's blocks. The last may lack its commit. */
static void write_transactions(GRand *rand, int block_size, const char *opening)
{
    g_autofree char *list = croft_test_shell(HERE, "debugfs -R 'blocks /folder/file' disk");
    g_auto(GStrv) blocks = g_strsplit(list, " ", -1);
    g_autoptr(GString) script = g_string_new(opening);
    int count = g_rand_int_range(rand, 3, 9);

    for (int i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("data%d", i);
        croft_autofd int data = croft_test_open(HERE, name, O_WRONLY | O_CREAT | O_TRUNC);

        /* A block that starts with the journal's magic number is stored escaped. */
        for (int block = 0; block < 8; block++) {
            guint32 start[] = {g_rand_boolean(rand) ? GUINT32_TO_BE(0xc03b3998) : 7,
                               g_rand_int(rand)};
            ck_assert_int_gt(pwrite(data, start, sizeof start, block * block_size), 0);
        }
        ck_assert_int_eq(ftruncate(data, 8 * block_size), 0);

        gboolean revoke = i > 0 && g_rand_int_range(rand, 0, 3) == 0;
        g_string_append(script, i + 1 == count && g_rand_boolean(rand) ? "\njw -c" : "\njw");
        append_blocks(script, rand, revoke ? " -r " : " -b ", blocks, g_rand_int_range(rand, 1, 9));
        g_string_append_printf(script, " %s\njc\n%s", name, opening);
    }
    croft_test_do(HERE, "echo '%s\njc' | debugfs -w -f - disk", script->str);
}

START_TEST(a_journal_reads_as_it_replays)
{
    static const char *const kinds[][2] = {
        {"64bit", "jo -c"},
        {"^64bit", "jo -c"},
        {"64bit", "jo -c -v 2"},
        {"^64bit", "jo -c -v 2"},
        {"64bit,^metadata_csum", "jo"},
        {"^64bit,^metadata_csum", "jo"},
    };
    g_autoptr(GRand) rand = croft_test_rand_new();
    guint changed = 0;

    for (int round = 0; round < 24; round++) {
        int block_size = round / 6 % 2 ? 1024 : 4096;

        make_filesystem(block_size, kinds[round % 6][0]);

        g_autoptr(GBytes) before = must_read("disk");
        write_transactions(rand, block_size, kinds[round % 6][1]);
        croft_test_do(HERE, "cp disk replayed; debugfs -w -R jr replayed;"
                            "! dumpe2fs -h replayed | grep needs_recovery");

        g_autoptr(GBytes) ours = must_read("disk");
        g_autoptr(GBytes) theirs = must_read("replayed");
        ck_assert_msg(g_bytes_equal(ours, theirs), "round %d differs", round);
        changed += !g_bytes_equal(ours, before);
    }
    ck_assert_uint_gt(changed, 18);
}
END_TEST

static gint64 find_journal_block(int position)
{
    g_autofree char *block = croft_test_shell(HERE, "debugfs -R 'bmap <8> %d' disk", position);

    return 4096 * g_ascii_strtoll(block, NULL, 10);
}

static void write_one_transaction(void)
{
    croft_test_do(HERE, "yes | head -c 4096 >data; block=$(debugfs -R 'bmap /folder/file 0' disk);"
                        "printf 'jo -c\\njw -b %%s data\\njc\\n' $block | debugfs -w -f - disk");
}

START_TEST(a_torn_commit_does_not_count)
{
    make_filesystem(4096, "64bit");

    g_autoptr(GBytes) before = must_read("disk");
    write_one_transaction();

    g_autoptr(GBytes) whole = must_read("disk");
    croft_autofd int disk = croft_test_open(HERE, "disk", O_WRONLY);
    ck_assert_int_eq(pwrite(disk, "x", 1, find_journal_block(3) + 2000), 1);

    g_autoptr(GBytes) torn = must_read("disk");
    ck_assert(!g_bytes_equal(whole, before) && g_bytes_equal(torn, before));
}
END_TEST

START_TEST(a_transaction_may_wrap_around_the_ring)
{
    static const int moves[][2] = {{1, 1023}, {2, 1}, {3, 2}};
    const guint32 start = GUINT32_TO_BE(1023);
    guint8 block[4096];

    make_filesystem(4096, "64bit");
    write_one_transaction();

    g_autoptr(GBytes) straight = must_read("disk");
    croft_autofd int disk = croft_test_open(HERE, "disk", O_RDWR);
    for (gsize i = 0; i < G_N_ELEMENTS(moves); i++) {
        ck_assert_int_gt(pread(disk, block, sizeof block, find_journal_block(moves[i][0])), 0);
        ck_assert_int_gt(pwrite(disk, block, sizeof block, find_journal_block(moves[i][1])), 0);
    }
    ck_assert_int_gt(pwrite(disk, &start, sizeof start, find_journal_block(0) + 28), 0);

    g_autoptr(GBytes) wrapped = must_read("disk");
    ck_assert(g_bytes_equal(straight, wrapped));
    ck_assert_mem_eq(g_bytes_get_data(wrapped, NULL), "y\ny\n", 4);
}
END_TEST

START_TEST(random_damage_is_survived)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(gint64));
    guint refused = 0;

    /* Without checksums, so that the damage gets past the first check. */
    make_filesystem(4096, "^metadata_csum");
    write_one_transaction();

    croft_autofd int disk = croft_test_open(HERE, "disk", O_RDWR);
    for (gint64 at = 0; at < SIZE; at += 32) {
        guint8 bytes[32];

        if (pread(disk, bytes, sizeof bytes, at) > 0 && memchr(bytes, 0, sizeof bytes) != NULL &&
            !croft_is_zero(bytes, sizeof bytes))
            g_array_append_val(used, at);
    }
    for (int round = 0; round < 3000; round++) {
        gint64 at = g_array_index(used, gint64, g_rand_int_range(rand, 0, used->len)) +
                    g_rand_int_range(rand, 0, 32);
        guint8 old, new = g_rand_int(rand);
        g_autoptr(GError) error = NULL;

        ck_assert(pread(disk, &old, 1, at) == 1 && pwrite(disk, &new, 1, at) == 1);

        g_autoptr(GBytes) content = read_file("disk", "/link", &error);
        ck_assert((content == NULL) == (error != NULL));
        refused += content == NULL;
        ck_assert(pwrite(disk, &old, 1, at) == 1);
    }
    ck_assert_uint_gt(refused, 50);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_folder_up, croft_test_folder_down,
                             a_journal_reads_as_it_replays, a_torn_commit_does_not_count,
                             a_transaction_may_wrap_around_the_ring, random_damage_is_survived)
