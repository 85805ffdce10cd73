/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sandboxes on other hosts that this host's may reach, by address and by name. */
#pragma once

#include "network/guest.h"

typedef struct {
    GHashTable *by_address;
    GHashTable *by_name; /* to a GPtrArray, since a name is free before its removal arrives */
} CroftRemotes;

void croft_remotes_init(CroftRemotes *remotes);

/* Takes @remote, whose address no other has. */
void croft_remotes_add(CroftRemotes *remotes, CroftNetworkGuest *remote);
/* Frees @remote. */
void croft_remotes_remove(CroftRemotes *remotes, CroftNetworkGuest *remote);

/* The newest of that name, or NULL. */
const CroftNetworkGuest *croft_remotes_find(const CroftRemotes *remotes, gint64 owner,
                                            const char *name);
