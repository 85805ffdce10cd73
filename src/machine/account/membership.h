/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Who is in the group croft. */
#pragma once

#include "machine/records/keys.h"

/* A yes is cached for this long, since the system's name service may be slow. */
#define CROFT_MEMBERSHIP_TTL (2 * G_TIME_SPAN_SECOND)

/*
 * @uid is as in CroftOwnerRecord: while it is negative, the user is looked up by @recorded_name.
 * FALSE also for root, for an owner who is no user, and for a user who does not exist.
 */
gboolean croft_user_is_member(gint64 uid, const char *recorded_name);

/*
 * Fails with UNAUTHORIZED if the key's owner has left the group since it was made. In a cluster
 * that is the group of the host on which it was made.
 */
CROFT_MUST_USE gboolean croft_key_check_membership(const CroftKeyRecord *key, GError **error);
