/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A snapshot's record: an owner's name for sealed items of the store. */
#pragma once

#include "machine/base/host.h"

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
    /* These two are not given to croft_snapshot_insert(). */
    gint64 created_at;
    const char *share_hash; /* or NULL */
    const char *home;       /* another host that has it, or NULL */
} CroftSnapshot;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSnapshot, g_free)

typedef struct {
    const char *made_by; /* of the snapshot that has the name, or NULL */
    gboolean was_used;   /* by one that the owner made, and deleted not long ago */
} CroftSnapshotName;

typedef struct {
    gint64 count;
    gint64 bytes;
} CroftSnapshotTotal;

/* As long as the trigger snapshot_name_freed keeps a name. */
#define CROFT_FORMER_NAME_LIFE (90 * G_TIME_SPAN_DAY)

typedef struct {
    gint64 owner;
    const char *name;
    gint64 expires_at;
} CroftFormerName;

GPtrArray *croft_snapshots_list_former_names(CroftHost *host, GError **error);

/* For other hosts. The first is a floating a{sv}. */
GVariant *croft_snapshot_encode(const CroftSnapshot *snapshot);
CroftSnapshot *croft_snapshot_decode(CroftHost *host, GVariant *fields);

CroftSnapshot *croft_snapshot_read(CroftHost *host, const char *id, GError **error);

/* By name or id. */
CroftSnapshot *croft_snapshot_find(CroftHost *host, gint64 owner, const char *name, GError **error);

/* Or NULL. */
CroftSnapshot *croft_snapshot_find_shared(CroftHost *host, const char *share_hash);

gboolean croft_snapshot_is_owners(const CroftSnapshot *snapshot);

/* Whether any snapshot has it. A shared one and its accepted copies have the same. */
gboolean croft_snapshots_use_disk(CroftHost *host, const char *disk_item);

CroftSnapshotName *croft_snapshots_look_up_name(CroftHost *host, gint64 owner, const char *name,
                                                GError **error);

/* Those that the guest of @sandbox made or, for NULL, any of the owner's guests. */
CroftSnapshotTotal *croft_snapshots_sum_guests(CroftHost *host, gint64 owner, const char *sandbox,
                                               GError **error);

/* In a transaction. */
CROFT_MUST_USE gboolean croft_snapshot_insert(const CroftSnapshot *spec, const char *id,
                                              GError **error);

/* Renames the one called @name, if there is one and its owner did not make it. */
CROFT_MUST_USE gboolean croft_snapshots_free_name(CroftHost *host, gint64 owner, const char *name,
                                                  const char *new_name, GError **error);

/* NULL ends the sharing. */
CROFT_MUST_USE gboolean croft_snapshot_set_share_hash(const CroftSnapshot *snapshot,
                                                      const char *hash, GError **error);

CROFT_MUST_USE gboolean croft_snapshot_delete_record(const CroftSnapshot *snapshot, GError **error);
