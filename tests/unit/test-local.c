/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/stat.h>
#include <unistd.h>

#include "client/input.h"
#include "client/local.h"
#include "support/disks.h"

#define HERE croft_test_folder
#define NOBODY 65534

/* Root may change any file, so it acts as nobody, who then owns the folder. */
static void write_private_unprivileged(void)
{
    g_autofree char *path = g_build_filename(HERE, "file", NULL);
    g_autoptr(GError) error = NULL;
    gboolean is_root = geteuid() == 0;

    ck_assert(!is_root || (chown(HERE, NOBODY, -1) == 0 && seteuid(NOBODY) == 0));

    gboolean written = croft_local_write_private(path, "new", &error);
    ck_assert(!is_root || seteuid(0) == 0);
    ck_assert_int_eq(chmod(HERE, S_IRWXU), 0);
    croft_assert_ok(written, error);
}

/* Run as root, the old file is another user's, which cannot be given a new mode. */
START_TEST(a_private_file_replaces_the_old_one_without_touching_it)
{
    croft_test_do(HERE, "printf old >file && chmod 644 file && ln file link");
    write_private_unprivileged();
    croft_assert_prints("600,644,newold", HERE, "stat --printf %%a, file link && cat file link");
}
END_TEST

START_TEST(an_old_file_that_is_written_into_becomes_private)
{
    croft_test_do(HERE,
                  "printf older >file && chmod 644 file && ln file link && chmod 500 . && "
                  "{ [ $(id -u) != 0 ] || chown %d file; }",
                  NOBODY);
    write_private_unprivileged();
    croft_assert_prints("600,new", HERE, "stat --printf %%a, link && cat link");
}
END_TEST

START_TEST(a_file_is_read_up_to_its_limit)
{
    g_autofree char *path = g_build_filename(HERE, "file", NULL);
    GError *error = NULL;

    ck_assert_ptr_null(croft_input_read_file(path, 4, &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "Cannot read");
    ck_assert_ptr_null(croft_input_read_file(HERE, 4, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "Cannot read");

    croft_test_do(HERE, "printf 'a\\nb\\n' >file");
    g_autofree char *text = croft_input_read_file(path, 4, NULL);
    ck_assert_pstr_eq(text, "a\nb\n");
    ck_assert_ptr_null(croft_input_read_file(path, 3, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "more than 3 bytes");

    croft_test_do(HERE, "printf 'a\\n\\351' >file");
    ck_assert_ptr_null(croft_input_read_file(path, 4, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "line 2: the text is not UTF-8");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_folder_up, croft_test_folder_down,
                             a_private_file_replaces_the_old_one_without_touching_it,
                             an_old_file_that_is_written_into_becomes_private,
                             a_file_is_read_up_to_its_limit)
