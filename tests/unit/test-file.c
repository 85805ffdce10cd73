/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "support/disks.h"

#define HERE croft_test_folder

static int make_sparse(GRand *rand, const char *name)
{
    int fd = croft_test_open(HERE, name, O_RDWR | O_CREAT | O_TRUNC);

    for (int writes = g_rand_int_range(rand, 0, 6); writes > 0; writes--) {
        gsize length = g_rand_int_range(rand, 1, 20000);
        g_autofree char *bytes = g_strnfill(length, (char)g_rand_int_range(rand, 1, 128));
        gint64 offset = g_rand_int_range(rand, 0, 4) == 0 ? 0 : g_rand_int_range(rand, 0, 8 << 20);

        ck_assert(croft_fd_write_at(fd, bytes, length, offset, NULL));
    }
    if (g_rand_boolean(rand))
        ck_assert_int_eq(ftruncate(fd, g_rand_int_range(rand, 0, 9 << 20)), 0);
    return fd;
}

START_TEST(a_copy_is_equal_and_sparse_whatever_the_target_held)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 80; round++) {
        g_autoptr(GError) error = NULL;
        croft_autofd int from = make_sparse(rand, "from");
        croft_autofd int to = make_sparse(rand, "to");
        struct stat copy;

        croft_assert_ok(croft_fd_copy(from, to, &error), error);
        croft_test_do(HERE, "cmp from to");
        ck_assert(fstat(to, &copy) == 0 && copy.st_blocks * S_BLKSIZE < 1 << 20);
    }
}
END_TEST

START_TEST(a_full_disk_is_a_matter_of_capacity)
{
    g_autoptr(GError) error = NULL;
    croft_autofd int full = croft_file_open("/dev/full", O_WRONLY, 0, &error);

    ck_assert(!croft_fd_write_at(full, "x", 1, 0, &error));
    croft_assert_error(error, CROFT_ERROR_CAPACITY_EXCEEDED, "No space");
}
END_TEST

START_TEST(links_are_never_followed)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *tree = g_build_filename(HERE, "tree", NULL);
    g_autofree char *link = g_build_filename(tree, "link", NULL);

    croft_test_do(HERE, "mkdir -p outside tree/$(seq -s / 40); echo kept >outside/file;"
                        "ln -s ../outside tree/link");
    ck_assert_int_eq(croft_file_open(link, O_RDONLY, 0, &error), -1);
    croft_assert_error(error, CROFT_ERROR_INTERNAL, link);
    ck_assert(croft_file_sync(tree, NULL));
    for (int i = 0; i < 2; i++)
        croft_assert_ok(croft_file_remove_tree(tree, &error), error);
    croft_assert_prints("outside\nkept", HERE, "ls; cat outside/file");
    ck_assert(!croft_file_sync(tree, NULL));
}
END_TEST

START_TEST(a_descriptor_ends_with_its_scope)
{
    int number;

    {
        croft_autofd int fd = number = croft_test_open(HERE, "file", O_WRONLY | O_CREAT);
        ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
    }
    ck_assert_int_eq(fcntl(number, F_GETFD), -1);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_folder_up, croft_test_folder_down,
                             a_copy_is_equal_and_sparse_whatever_the_target_held,
                             a_full_disk_is_a_matter_of_capacity, links_are_never_followed,
                             a_descriptor_ends_with_its_scope)
