/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the records take of this host, whoever owns it. */
#pragma once

#include "machine/base/host.h"

typedef struct {
    gint64 disk;     /* the sizes of all sandboxes' disks */
    gint64 memory;   /* the sizes of those that are up */
    gint64 starting; /* how many were admitted, and have no machine yet */
} CroftCommitments;

CroftCommitments *croft_records_get_commitments(CroftHost *host, GError **error);

/* FALSE also if the records cannot be read. */
gboolean croft_records_address_is_free(CroftHost *host, gint64 address_index);

/* The ids of the store's items that any record names. */
GStrv croft_records_list_items(CroftHost *host, GError **error);
