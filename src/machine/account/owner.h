/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Owners. Each Unix user who calls becomes one. */
#pragma once

#include "common/names.h"
#include "machine/records/owners.h"

/* An owner's own name, or that of a Unix user. */
CROFT_MUST_USE gboolean croft_owner_find(CroftHost *host, const char *name, CroftOwner *owner,
                                         GError **error);

CROFT_MUST_USE gboolean croft_owner_for_user(CroftHost *host, uid_t uid, CroftOwner *owner,
                                             GError **error);

/*
 * Finds or makes the owner that a cluster knows as @name, which is the name in its record. That
 * gives no rights: is_root is never set.
 */
CROFT_MUST_USE gboolean croft_owner_for_name(CroftHost *host, const char *name, CroftOwner *owner,
                                             GError **error);

/* Its number, if the system does not know the user. */
char *croft_user_get_name(uid_t uid);
