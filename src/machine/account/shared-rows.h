/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * How the rows of records/shared.h stand in etcd: sealed, at accounts/KIND/OWNER/NAME. Every
 * transaction on an owner's rows also writes the owner's own, whose revision is its condition.
 */
#pragma once

#include "machine/cluster/cluster.h"
#include "machine/records/shared.h"

#define CROFT_SHARED_PREFIX "accounts/"
/* Every transaction writes this too, so its revision is that of the last change. */
#define CROFT_SHARED_LAST CROFT_SHARED_PREFIX "last"

typedef struct {
    CroftSharedKind kind;
    char *owner, *name;
    GVariant *value; /* a{sv}, or NULL for one that is deleted */
    gint64 revision;
} CroftSharedRow;

CroftSharedRow *croft_shared_row_new(CroftSharedKind kind, const char *owner, const char *name);
void croft_shared_row_free(CroftSharedRow *row);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSharedRow, croft_shared_row_free)
GPtrArray *croft_shared_rows_new(void);

char *croft_shared_key(CroftSharedKind kind, const char *owner, const char *name);

/* Adds the members of the a{sv} @more to its value. */
void croft_shared_row_extend(CroftSharedRow *row, GVariant *more);

/* NULL for what a later release wrote, and for what cannot be opened, which is logged. */
CroftSharedRow *croft_shared_row_parse(CroftHost *host, const CroftEtcdEntry *entry);

/*
 * Writes @rows, which are one owner's and start with its own, unless that is no longer at its
 * revision. Returns as croft_etcd_commit(). A key is deleted with those that were made with it.
 */
CROFT_MUST_USE gint64 croft_shared_rows_commit(CroftHost *host, GPtrArray *rows, GError **error);

/* As CroftSharedSource has it. */
char *croft_shared_get_cluster(CroftHost *host);

/* Brings the records in line with @entries, as a watcher gives them. */
CROFT_MUST_USE gboolean croft_shared_apply(CroftHost *host, GPtrArray *entries, gboolean is_whole,
                                           GError **error);
