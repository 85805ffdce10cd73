/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the pages in which a guest differs from its template, and moves them. */
#pragma once

#include "common/error.h"

#define CROFT_PAGE_SIZE 4096

/* Bytes of guest memory. A list of them is in order, without overlap. */
typedef struct {
    guint64 offset;
    guint64 length;
} CroftRun;

typedef enum {
    CROFT_PAGES_IN_PROCESS,
    CROFT_PAGES_PACKED, /* in a file, one run after another */
    CROFT_PAGES_FLAT,   /* in a file, each at its offset */
    CROFT_PAGES_SPARSE, /* the same, in a new file: pages of zeros are left out */
} CroftPageLayout;

typedef struct {
    CroftPageLayout layout;
    pid_t pid;
    int fd;
    guint64 start; /* the address of the memory, or where in the file the pages begin */
} CroftPageLocation;

/* Finds a private mapping of exactly @size bytes, of a file or not. There must be just one. */
CROFT_MUST_USE gboolean croft_pages_locate(pid_t pid, guint64 size, gboolean of_file,
                                           CroftPageLocation *location, GError **error);

/* The runs that the process has written to, and so has its own copy of. */
GArray *croft_pages_find_changed(const CroftPageLocation *process, guint64 size, GError **error);

guint64 croft_runs_length(GArray *runs);

CROFT_MUST_USE gboolean croft_pages_copy(GArray *runs, const CroftPageLocation *from,
                                         const CroftPageLocation *to, GError **error);

/* A packed file begins with its list of runs. These set @location to where the pages follow. */
CROFT_MUST_USE gboolean croft_pages_write_index(int fd, GArray *runs, guint64 size,
                                                CroftPageLocation *location, GError **error);
GArray *croft_pages_read_index(int fd, guint64 size, CroftPageLocation *location, GError **error);
