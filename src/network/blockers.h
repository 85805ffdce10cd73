/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds, in the host's ruleset, other people's chains that drop what guests send. */
#pragma once

#include <glib.h>

typedef struct {
    char *family, *table, *chain;
    char *rule; /* as nft prints it */
} CroftBlocker;

/*
 * @listing is what "nft list ruleset" prints. A forward chain blocks if it drops our interface by
 * name, or if it drops whatever is left and nothing in its table lets ours through. Returns an
 * array of CroftBlocker.
 */
GPtrArray *croft_blockers_find(const char *listing, gboolean with_ipv6);

/* A command that lets guests' traffic through. */
char *croft_blocker_fix(const CroftBlocker *blocker);
