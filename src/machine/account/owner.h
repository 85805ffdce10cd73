/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Owners. Each Unix user who calls becomes one. */
#pragma once

#include "common/names.h"
#include "machine/base/host.h"

typedef struct {
    gint64 id;
    gboolean is_root; /* reaches any sandbox by its id */
    /* Unless it is empty, the caller sees this sandbox alone, and its snapshots. */
    char sandbox[CROFT_ID_LENGTH + 1];
    /* Unless it is empty, the caller reaches only what has this mark: see access/reach.h. */
    char maker[CROFT_ID_LENGTH + 1];
} CroftOwner;

/* Whether the caller may see what belongs to that sandbox of the owner's. @id may be NULL. */
gboolean croft_owner_sees(const CroftOwner *owner, const char *id);

/* An owner's own name, or that of a Unix user. */
CROFT_MUST_USE gboolean croft_owner_find(CroftHost *host, const char *name, CroftOwner *owner,
                                         GError **error);

CROFT_MUST_USE gboolean croft_owner_for_user(CroftHost *host, uid_t uid, CroftOwner *owner,
                                             GError **error);

/*
 * Records from another system's backup have that system's uids, which may be other people's here.
 * From then on each of those owners is matched by name, at the user's first call.
 */
CROFT_MUST_USE gboolean croft_owners_note_system(CroftHost *host, const char *machine_id,
                                                 GError **error);

/* Its number, if the system does not know the user. */
char *croft_user_get_name(uid_t uid);
