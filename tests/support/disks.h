/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Disks and images for tests, made and checked with the real tools rather than with our own code.
 */
#pragma once

#include "support/suite.h"

/* Runs a shell script in @folder, fails unless it succeeds, and returns what it printed. */
char *croft_test_shell(const char *folder, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define croft_test_do(folder, ...) g_free(croft_test_shell(folder, __VA_ARGS__))

#define croft_assert_prints(expected, folder, ...)                                                 \
    do {                                                                                           \
        g_autofree char *printed_ = croft_test_shell(folder, __VA_ARGS__);                         \
        ck_assert_str_eq(printed_, expected);                                                      \
    } while (0)

/* A fixture: an empty folder for each test. */
extern char *croft_test_folder;
void croft_test_folder_up(void);
void croft_test_folder_down(void);

int croft_test_open(const char *folder, const char *name, int flags);

/* QEMU's name for a chain of qcow2 files over a raw one, quoted for the shell. */
char *croft_test_chain_name(const char *const *chain);
