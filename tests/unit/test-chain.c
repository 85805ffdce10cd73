/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Our qcow2 reader and writer, against QEMU's. */
#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "common/quantity.h"
#include "job/chain.h"
#include "support/disks.h"

#define HERE croft_test_folder
#define LAYERS 3
/* Three L2 tables, and a last cluster that is not whole. */
#define SIZE (1100 * CROFT_MIB + 512)

static int create_empty(const char *name)
{
    g_autoptr(GError) error = NULL;
    CroftOutput output = {croft_test_open(HERE, name, O_RDWR | O_CREAT | O_TRUNC), -1};
    g_autoptr(CroftQcow2Writer) writer = croft_qcow2_writer_new(&output, SIZE);

    croft_assert_ok(croft_qcow2_writer_finish(writer, &error), error);
    return output.fd;
}

static gint64 pick_offset(GRand *rand)
{
    static const gint64 edges[] = {0, 511 * CROFT_MIB, SIZE - 3 * CROFT_MIB};

    return edges[g_rand_int_range(rand, 0, 3)] + g_rand_int_range(rand, 0, 2 * CROFT_MIB);
}

/* Fills @fds, nearest first, and the file "model" with what they should read as. */
static void write_layers(GRand *rand, int *fds, gboolean subclusters)
{
    const char *names[] = {"0.qcow2", "1.qcow2", "2.qcow2", "base", NULL};

    croft_test_do(HERE,
                  "seq 200000 >base; truncate -s 512M base; seq 9999 >>base;"
                  "truncate -s 513M base; cp base model; truncate -s %d model",
                  (int)SIZE);
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
        g_autoptr(GString) writes = g_string_new("-c 'write -P 9 1100M 512'");
        g_autofree char *chain = croft_test_chain_name(names + layer);

        fds[layer] = create_empty(names[layer]);
        if (subclusters && layer > 0)
            croft_test_do(HERE, "qemu-img create -qf qcow2 -o extended_l2=on %s %d", names[layer],
                          (int)SIZE);
        for (int i = 0; i < 12; i++) {
            int offset = (int)pick_offset(rand), length = g_rand_int_range(rand, 1, 200000);

            if (i % 3 == 2)
                g_string_append_printf(writes, " -c 'write -z %s %d %d'", i % 2 ? "-u" : "",
                                       offset / 512 * 512, length / 512 * 512);
            else
                g_string_append_printf(writes, " -c 'write -P %d %d %d'",
                                       g_rand_int_range(rand, 0, 4) * 60, offset, length);
        }
        croft_test_do(HERE, "qemu-io -t unsafe -d unmap %s %s; qemu-io -t unsafe -f raw %s model",
                      writes->str, chain, writes->str);
    }
}

static gboolean write_extent(gint64 offset, const guint8 *bytes, gsize length, gpointer fd,
                             GError **error)
{
    ck_assert(!croft_is_zero(bytes, length));
    return croft_fd_write_at(GPOINTER_TO_INT(fd), bytes, length, offset, error);
}

START_TEST(a_chain_reads_flattens_and_merges_as_qemu_wrote_it)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GError) error = NULL;
    g_autofree char *merged = croft_test_chain_name((const char *[]){"merged", "base", NULL});
    static guint8 ours[150000], theirs[150000];

    for (int round = 0; round < 6; round++) {
        int fds[LAYERS];

        write_layers(rand, fds, round % 2);

        croft_autofd int base = croft_test_open(HERE, "base", O_RDONLY);
        croft_autofd int model = croft_test_open(HERE, "model", O_RDONLY);
        g_autoptr(CroftChain) chain = croft_chain_new(fds, LAYERS, base, SIZE, &error);
        croft_assert_ok(chain, error);
        for (int i = 0; i < 200; i++) {
            gint64 offset = pick_offset(rand);
            gsize length = g_rand_int_range(rand, 0, sizeof ours);

            croft_assert_ok(croft_chain_read(chain, ours, length, offset, &error), error);
            ck_assert_int_eq(pread(model, theirs, length, offset), length);
            ck_assert(memcmp(ours, theirs, length) == 0);
        }
        ck_assert(!croft_chain_read(chain, ours, 2, SIZE - 1, &error));
        croft_assert_error(error, CROFT_ERROR_WRONG_STATE, "past its end");

        croft_autofd int flat = croft_test_open(HERE, "flat", O_WRONLY | O_CREAT | O_TRUNC);
        croft_assert_ok(croft_chain_foreach(chain, write_extent, GINT_TO_POINTER(flat), &error),
                        error);

        g_autoptr(CroftChain) layers = croft_chain_new(fds, LAYERS, -1, SIZE, &error);
        CroftOutput output = {croft_test_open(HERE, "merged", O_WRONLY | O_CREAT | O_TRUNC)};
        croft_test_do(HERE, "qemu-img compare -f raw -F raw flat model");
        if (round % 2) {
            croft_assert_error(error, CROFT_ERROR_WRONG_STATE, "a feature");
        } else {
            croft_assert_ok(croft_chain_merge(layers, &output, &error), error);
            croft_test_do(HERE, "qemu-img check -f qcow2 merged; qemu-img compare -F raw %s model",
                          merged);
        }
        close(output.fd);
        for (int i = 0; i < LAYERS; i++)
            close(fds[i]);
    }
}
END_TEST

START_TEST(refcounts_are_right_where_they_need_a_second_block)
{
    static const guint8 zeros[CROFT_CLUSTER_BYTES];
    g_autoptr(GError) error = NULL;

    /* With 3 fixed clusters and 4 L2 tables, 32760 and its one block fill that block exactly. */
    for (gint64 clusters = 32760; clusters <= 32761; clusters++) {
        CroftOutput output = {croft_test_open(HERE, "large", O_WRONLY | O_CREAT | O_TRUNC), -1};
        g_autoptr(CroftQcow2Writer) writer = croft_qcow2_writer_new(&output, 4 * CROFT_GIB);
        gboolean added = TRUE;

        for (gint64 i = 0; added && i < clusters; i++)
            added = croft_qcow2_writer_add(writer, i, zeros, &error);
        croft_assert_ok(added && croft_qcow2_writer_finish(writer, &error), error);
        close(output.fd);
        croft_test_do(HERE, "qemu-img check -f qcow2 large");
    }
}
END_TEST

static gboolean ignore_extent(gint64 offset, const guint8 *bytes, gsize length, gpointer data,
                              GError **error)
{
    ck_assert(offset >= 0 && offset + (gint64)length <= SIZE);
    return TRUE;
}

static gboolean read_all(int layer, int base, GError **error)
{
    g_autoptr(CroftChain) chain = croft_chain_new(&layer, 1, base, SIZE, error);

    return chain != NULL && croft_chain_foreach(chain, ignore_extent, NULL, error);
}

START_TEST(other_kinds_of_qcow2_are_refused)
{
    static const char *const cases[][2] = {
        {"qemu-img create -f qcow2 -F raw -b base disk", "names another file"},
        {"qemu-img create -f qcow2 -o data_file=data disk 1M", "names another file"},
        {"qemu-img create -f qcow2 -o cluster_size=512 disk 1M", "not a qcow2"},
        {"qemu-img create -f qcow2 disk 5T", "out of range"},
        {"qemu-img convert -c -f raw -O qcow2 base disk", "compressed"},
        {"cp base disk", "not a qcow2"},
    };

    croft_test_do(HERE, "seq 20000 >base");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        croft_test_do(HERE, "%s", cases[i][0]);

        croft_autofd int base = croft_test_open(HERE, "base", O_RDONLY);
        croft_autofd int disk = croft_test_open(HERE, "disk", O_RDONLY);
        ck_assert(!read_all(disk, base, &error));
        croft_assert_error(error, CROFT_ERROR_WRONG_STATE, cases[i][1]);
    }
}
END_TEST

START_TEST(random_damage_to_the_tables_is_survived)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    croft_autofd int disk = create_empty("disk");
    croft_autofd int base = croft_test_open(HERE, "base", O_RDONLY | O_CREAT);
    guint refused = 0;

    croft_test_do(HERE, "qemu-io -f qcow2 -c 'write 0 300k' disk");
    for (int round = 0; round < 600; round++) {
        /* The header, the L1 table, and the L2 table that QEMU added. */
        gint64 at =
            2 * CROFT_CLUSTER_BYTES * (round % 3) + g_rand_int_range(rand, 0, round % 3 ? 24 : 104);
        guint8 old, new = g_rand_int(rand);
        g_autoptr(GError) error = NULL;

        ck_assert(pread(disk, &old, 1, at) == 1 && pwrite(disk, &new, 1, at) == 1);
        if (!read_all(disk, base, &error)) {
            croft_assert_error(error, CROFT_ERROR_WRONG_STATE, "damaged");
            refused++;
        }
        ck_assert(pwrite(disk, &old, 1, at) == 1);
    }
    ck_assert(refused > 50 && refused < 550);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_folder_up, croft_test_folder_down,
                             a_chain_reads_flattens_and_merges_as_qemu_wrote_it,
                             refcounts_are_right_where_they_need_a_second_block,
                             other_kinds_of_qcow2_are_refused,
                             random_damage_to_the_tables_is_survived)
