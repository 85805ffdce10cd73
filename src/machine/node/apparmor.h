/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * QEMU's AppArmor profiles. libvirt would compile one for each start, four times and under one
 * lock. Ours are loaded once and used again: a machine's id begins with the slot of its user id,
 * whose profile opens only the files of such machines. libvirt finds it by the domain's UUID.
 */
#pragma once

#include "machine/base/host.h"

/* A new machine's id. */
char *croft_slot_make_id(uid_t user);
gboolean croft_slot_is_of(const char *machine, uid_t user);

/* Whether this process has had the profile of that user id's slot loaded. */
gboolean croft_apparmor_is_loaded(uid_t user);

/* Has it loaded unless it is. Returns the UUID that the domain must have. */
char *croft_apparmor_prepare(CroftHost *host, uid_t user, GError **error);

/* For when libvirt finds the profile gone, or its UUID taken. */
void croft_apparmor_forget(uid_t user);
