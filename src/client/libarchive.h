/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libarchive, loaded when it is needed. With libxml2, ICU and libstdc++ behind it, linking it would
 * triple the start-up time of every verb.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "common/error.h"

/* clang-format off */
#define CROFT_LIBARCHIVE_FUNCTIONS(X)                                                              \
    X(archive_entry_acl_clear) X(archive_entry_copy_pathname) X(archive_entry_filetype)            \
    X(archive_entry_hardlink) X(archive_entry_linkify) X(archive_entry_linkresolver_free)          \
    X(archive_entry_linkresolver_new) X(archive_entry_linkresolver_set_strategy)                   \
    X(archive_entry_pathname) X(archive_entry_perm) X(archive_entry_set_perm)                      \
    X(archive_entry_set_size) X(archive_entry_size) X(archive_entry_unset_atime)                   \
    X(archive_entry_unset_ctime) X(archive_errno) X(archive_error_string) X(archive_free)          \
    X(archive_read_data_block) X(archive_read_disk_descend) X(archive_read_disk_new)               \
    X(archive_read_disk_open) X(archive_read_disk_set_behavior)                                    \
    X(archive_read_disk_set_symlink_hybrid) X(archive_read_new) X(archive_read_next_header)        \
    X(archive_read_open) X(archive_read_support_format_tar) X(archive_write_close)                 \
    X(archive_write_data) X(archive_write_data_block) X(archive_write_disk_new)                    \
    X(archive_write_disk_set_options) X(archive_write_fail) X(archive_write_finish_entry)          \
    X(archive_write_header) X(archive_write_new) X(archive_write_open)                             \
    X(archive_write_set_bytes_in_last_block) X(archive_write_set_bytes_per_block)                  \
    X(archive_write_set_format_pax_restricted) X(archive_write_set_options)                        \
    X(archive_entry_new) X(archive_entry_free) X(archive_entry_set_mode)                           \
    X(archive_entry_set_mtime) X(archive_entry_copy_symlink)
/* clang-format on */

typedef struct {
#define DECLARE(name) __typeof__(name) *(name);
    CROFT_LIBARCHIVE_FUNCTIONS(DECLARE)
#undef DECLARE
} CroftLibarchive;

CROFT_MUST_USE gboolean croft_libarchive_load(CroftLibarchive *functions, GError **error);
