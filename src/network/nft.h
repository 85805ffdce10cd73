/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The table "inet croft" of one namespace. Rules are loaded by nft(8), which takes tens of
 * milliseconds; elements go straight to the kernel, in messages that libnftnl builds.
 */
#pragma once

#include "common/error.h"

#define CROFT_TABLE "croft"
/* A script that succeeds whether or not the table exists. */
#define CROFT_TABLE_REMOVAL "table inet " CROFT_TABLE "\ndelete table inet " CROFT_TABLE "\n"

typedef struct {
    int netns;
    int fd;             /* kept open, because close() waits for the kernel's cleanup */
    guint32 generation; /* of the namespace's whole ruleset, as we left it */
} CroftNft;

CROFT_MUST_USE gboolean croft_nft_open(CroftNft *nft, int netns, GError **error);

/* Runs nft in @netns with @script as its input. Returns what it printed. */
char *croft_nft_run(int netns, const char *script, GError **error);

/* Atomically replaces the table by one that holds @body. */
CROFT_MUST_USE gboolean croft_nft_load(CroftNft *nft, const char *body, GError **error);

/*
 * Atomically turns one set of elements into another; NULL is none. Fails if something else has
 * changed the namespace's ruleset.
 */
CROFT_MUST_USE gboolean croft_nft_change(CroftNft *nft, GHashTable *from, GHashTable *to,
                                         GError **error);

gboolean croft_nft_is_untouched(const CroftNft *nft);
guint croft_nft_count_rules(const CroftNft *nft);
