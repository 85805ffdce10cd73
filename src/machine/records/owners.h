/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Owners, and what a caller may see of them. */
#pragma once

#include "common/names.h"
#include "machine/base/host.h"

typedef struct {
    gint64 id;
    gboolean is_root; /* reaches any sandbox by its id */
    /* Unless it is empty, the caller sees this sandbox alone, and its snapshots. */
    char sandbox[CROFT_ID_LENGTH + 1];
    /* Unless it is empty, the caller reaches only what has this mark: see account/reach.h. */
    char maker[CROFT_ID_LENGTH + 1];
} CroftOwner;

/* Whether the caller may see what belongs to that sandbox of the owner's. @id may be NULL. */
gboolean croft_owner_sees(const CroftOwner *owner, const char *id);

typedef struct {
    gint64 id;
    const char *name;
    gboolean has_uid;
    gint64 uid; /* negative after a move to another system, until the user of that name calls */
} CroftOwnerRecord;

CroftOwnerRecord *croft_records_get_owner(CroftHost *host, gint64 id, GError **error);

/* Oldest first. */
GPtrArray *croft_records_list_owners(CroftHost *host, GError **error);

/* Only the newest of each name, since a user who was removed may have left theirs. */
GPtrArray *croft_records_list_newest_owners(CroftHost *host, GError **error);

/* Those who have or had anything here this month, or a slice; and those whom etcd lacks. */
GPtrArray *croft_records_list_present_owners(CroftHost *host, GError **error);
GPtrArray *croft_records_list_unshared_owners(CroftHost *host, GError **error);

/* These four return an id, or -1. The last returns 0 if there is no owner. */
gint64 croft_records_find_user(CroftHost *host, uid_t uid, GError **error);
gint64 croft_records_find_owner(CroftHost *host, const char *name, gboolean also_users);
gint64 croft_records_find_newest_user(CroftHost *host, const char *name);
gint64 croft_records_get_last_owner(CroftHost *host, GError **error);

/*
 * Gives the uid to an owner of that name who came from another system, or else to a new one. In a
 * cluster a name stands for one owner, so a new one is called NAME:UID if NAME is taken.
 */
CROFT_MUST_USE gboolean croft_records_add_user(CroftHost *host, uid_t uid, const char *name,
                                               GError **error);

/* One that waits for the user of that name, unless the name is taken. */
CROFT_MUST_USE gboolean croft_records_add_absent_user(CroftHost *host, const char *name,
                                                      GError **error);

/* One that is no Unix user. */
CROFT_MUST_USE gboolean croft_records_add_owner(CroftHost *host, const char *name, GError **error);

CROFT_MUST_USE gboolean croft_records_rename_owner(CroftHost *host, gint64 id, const char *name,
                                                   GError **error);

/*
 * Records from another system's backup have that system's uids, which may be other people's here.
 * From then on each of those owners is matched by name, at the user's first call.
 */
CROFT_MUST_USE gboolean croft_owners_note_system(CroftHost *host, const char *machine_id,
                                                 GError **error);
