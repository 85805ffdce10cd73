/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Who is in the group croft. */
#pragma once

#include <glib.h>

/* A yes is cached for this long, since the system's name service may be slow. */
#define CROFT_MEMBERSHIP_TTL (2 * G_TIME_SPAN_SECOND)

/*
 * @uid is as in CroftOwnerRecord: while it is negative, the user is looked up by @recorded_name.
 * FALSE also for root, for an owner who is no user, and for a user who does not exist.
 */
gboolean croft_user_is_member(gint64 uid, const char *recorded_name);
