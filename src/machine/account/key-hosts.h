/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What keys need of a cluster's other hosts, beyond their copies. Alone, nobody is asked. */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/records/owners.h"

/* The id of the owner's sandbox with that name or id, on whichever host. */
char *croft_key_find_sandbox(CroftHost *host, const CroftOwner *owner, const char *name,
                             GError **error);

/* Adds the new key @id to the history of the sandbox to which it is restricted. */
void croft_key_note_made(CroftHost *host, const char *sandbox, const char *id);

/* With those that were made with it. Their streams are cut. */
CROFT_MUST_USE gboolean croft_key_delete(CroftHost *host, const char *id, GError **error);

/* Deletes the keys of sandboxes that have left this host, unless they went to another. */
CROFT_MUST_USE gboolean croft_keys_follow_departures(CroftHost *host, GError **error);

/* Tells the cluster which owners of keys that were made here have left the group croft. */
CROFT_MUST_USE gboolean croft_keys_share_membership(CroftHost *host, GError **error);

/* Records when each of the owner's keys was last used on any host that answers. */
void croft_keys_gather_uses(CroftHost *host, gint64 owner);

#define CROFT_KEYS_NOTE_MADE "accounts.key-made"
GVariant *croft_keys_handle_made(CroftRemoteCall *call, GError **error);
#define CROFT_KEYS_ASK_USES "accounts.key-uses"
GVariant *croft_keys_handle_uses(CroftRemoteCall *call, GError **error);
