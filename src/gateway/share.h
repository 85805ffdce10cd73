/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whom a request counts against, so that no caller can take what the others need. */
#pragma once

#include <glib.h>

/* A wide one, such as the owner, and perhaps a narrow one within it. */
#define CROFT_REQUEST_SHARES 2

#define CROFT_SHARE_OWNER_CONNECTIONS 512
#define CROFT_SHARE_OWNER_CALLS 80
#define CROFT_SHARE_SANDBOX_CONNECTIONS 128
#define CROFT_SHARE_SANDBOX_CALLS 16
#define CROFT_SHARE_DOOR_CONNECTIONS 512
#define CROFT_SHARE_DOOR_CALLS 6
#define CROFT_SHARE_STRANGERS_CONNECTIONS 256
#define CROFT_SHARE_STRANGERS_CALLS 8
#define CROFT_SHARE_ADDRESS_CONNECTIONS 64
#define CROFT_SHARE_ADDRESS_CALLS 4

typedef struct {
    const char *whose;
    int connections, calls;
} CroftShareKind;

extern const CroftShareKind croft_share_user, croft_share_owner, croft_share_sandbox;
/* Those at one door who are still to be identified. */
extern const CroftShareKind croft_share_door;
/* All who have no good key, and those of them at one address. */
extern const CroftShareKind croft_share_strangers, croft_share_address;

typedef struct {
    const CroftShareKind *kind; /* NULL if there is none */
    char name[128];
} CroftShare;

CroftShare croft_share(const CroftShareKind *kind, const char *name);

/* A count for each share. It holds nothing for one whose count is 0. */
GHashTable *croft_tally_new(void);
int croft_tally_get(GHashTable *tally, const CroftShare *share);
void croft_tally_add(GHashTable *tally, const CroftShare shares[CROFT_REQUEST_SHARES], int change);
