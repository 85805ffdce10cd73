/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Named snapshots: an owner's name and labels for sealed items of the store. */
#pragma once

#include "machine/account/idempotency.h"
#include "machine/node/pool/pool.h"
#include "machine/records/sandboxes.h"

/*
 * Who made one: the owner, its sandbox, or a key or an MCP client that reaches only some sandboxes.
 * The names and labels of the last two must not choose what the owner runs elsewhere. The records
 * and the bus have these words.
 */
#define CROFT_MADE_BY_OWNER "owner"
#define CROFT_MADE_BY_GUEST "guest"
#define CROFT_MADE_BY_KEY "key"

typedef struct {
    CroftHost *host;
    GVariant *row; /* NULL in one that is yet to be added */

    const char *id;
    gint64 owner;
    const char *name;
    const char *sandbox; /* or NULL */
    const char *made_by;
    const char *image;
    CroftSize size;
    gboolean isolated;
    gboolean no_env;
    const char *egress;
    const char *disk_item;
    const char *memory_item; /* or NULL */
    gint64 disk_used;
    const CroftIdempotency *idempotency; /* in one that is yet to be added, or NULL */
} CroftSnapshot;

void croft_snapshot_free(CroftSnapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSnapshot, croft_snapshot_free)

/* Takes the result of a query for one whole row, which may be NULL. */
CroftSnapshot *croft_snapshot_from_row(CroftHost *host, GVariant *row);

/* By name or id. */
CroftSnapshot *croft_snapshot_find(CroftHost *host, gint64 owner, const char *name, GError **error);
CroftSnapshot *croft_snapshot_find_newest(CroftHost *host, gint64 owner, GVariant *labels,
                                          GError **error);

/* A floating a{sv}. */
GVariant *croft_snapshot_describe(const CroftSnapshot *snapshot, GError **error);

gboolean croft_snapshot_is_owners(const CroftSnapshot *snapshot);

/* Records @spec under a new id. @labels, @variables and @source may be NULL. */
CroftSnapshot *croft_snapshot_add(const CroftSnapshot *spec, GVariant *labels, GVariant *variables,
                                  const CroftSandbox *source, GError **error);

/* The sandbox's turn ends as soon as it has been copied. */
CroftSnapshot *croft_snapshot_save(CroftSandbox *sandbox, const char *name, const char *made_by,
                                   gboolean with_memory, GVariant *labels,
                                   const CroftIdempotency *idempotency, GError **error);

CROFT_MUST_USE gboolean croft_snapshot_delete(const CroftSnapshot *snapshot, GError **error);

/* With the snapshot's turn held, this makes sure that its items cannot go before they are got. */
CROFT_MUST_USE gboolean croft_snapshot_check_exists(const CroftSnapshot *snapshot, GError **error);

CroftPool *croft_snapshot_get_pool(const CroftSnapshot *snapshot, const CroftSize *size,
                                   GError **error);
