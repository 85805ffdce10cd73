/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * All the rows of one sandbox or snapshot, as an a{sv} that another host can load: "version", the
 * name of the "owner", and an array of rows for each table. It may pass through JSON. A host of
 * another release skips the columns that it lacks, and gives its defaults to those that it misses.
 */
#pragma once

#include "machine/base/host.h"

#define CROFT_DUMP_VERSION 1
/* Of a sandbox's history, and of its commands' results, the newest are taken up to this. */
#define CROFT_DUMP_LOG_BYTES_MAX (16 * CROFT_MIB)

/* These belong in a transaction. The result is not floating. */
GVariant *croft_dump_make(CroftHost *host, const char *id, GError **error);

/* The items are this host's; @memory_item may be NULL. */
CROFT_MUST_USE gboolean croft_dump_load(CroftHost *host, GVariant *dump, const char *id,
                                        gint64 owner, gint64 epoch, const char *disk_item,
                                        const char *memory_item, GError **error);

/* Removes all that a dump of that sandbox would have. */
CROFT_MUST_USE gboolean croft_dump_erase(CroftHost *host, const char *id, GError **error);
