/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What an ext4 journal would change if it were replayed, worked out without writing anything. */
#pragma once

#include <ext2fs/ext2fs.h>

#include "job/chain.h"

typedef struct CroftJournal CroftJournal;

/* Takes in every transaction that was committed whole. @fs reads @chain as it is. */
CroftJournal *croft_journal_scan(ext2_filsys fs, CroftChain *chain, GError **error);
void croft_journal_free(CroftJournal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftJournal, croft_journal_free)

/* Reads the disk as it would be after the replay. */
CROFT_MUST_USE gboolean croft_journal_read(CroftJournal *journal, void *bytes, gsize length,
                                           gint64 offset, GError **error);
