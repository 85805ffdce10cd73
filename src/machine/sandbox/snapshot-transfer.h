/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Snapshots that go to another owner or another host. */
#pragma once

#include "machine/records/owners.h"
#include "machine/records/snapshots.h"

CROFT_MUST_USE gboolean croft_snapshot_export(const CroftSnapshot *snapshot, int archive,
                                              GError **error);

/* @name may be NULL, for the one in the archive. */
CroftSnapshot *croft_snapshot_import(CroftHost *host, const CroftOwner *owner, int archive,
                                     const char *name, gboolean *memory_dropped, GError **error);

char *croft_share_code_hash(const char *code);

/* Returns the code, of which only a hash is kept. */
char *croft_snapshot_share(const CroftSnapshot *snapshot, GError **error);
CROFT_MUST_USE gboolean croft_snapshot_unshare(const CroftSnapshot *snapshot, GError **error);
CroftSnapshot *croft_snapshot_accept(CroftHost *host, const CroftOwner *owner, const char *code,
                                     const char *name, GError **error);
