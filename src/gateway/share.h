/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whom a request counts against, so that no caller can take what the others need. */
#pragma once

#include "common/quantity.h"

/* A wide one, such as the owner, and perhaps a narrow one within it. */
#define CROFT_REQUEST_SHARES 2

#define CROFT_SHARE_OWNER_CONNECTIONS 512
#define CROFT_SHARE_OWNER_CALLS 80
#define CROFT_SHARE_OWNER_BYTES (512 * CROFT_MIB)
#define CROFT_SHARE_SANDBOX_CONNECTIONS 128
#define CROFT_SHARE_SANDBOX_CALLS 16
#define CROFT_SHARE_SANDBOX_BYTES (256 * CROFT_MIB)
#define CROFT_SHARE_DOOR_CONNECTIONS 512
#define CROFT_SHARE_DOOR_CALLS 6
#define CROFT_SHARE_STRANGERS_CONNECTIONS 256
#define CROFT_SHARE_STRANGERS_CALLS 8
#define CROFT_SHARE_STRANGERS_BYTES (64 * CROFT_MIB)
#define CROFT_SHARE_ADDRESS_CONNECTIONS 64
#define CROFT_SHARE_ADDRESS_CALLS 4
#define CROFT_SHARE_ADDRESS_BYTES (16 * CROFT_MIB)
#define CROFT_SHARE_REFUSED_CONNECTIONS 64

/*
 * All but the door's together, and what root may have beyond that. With the door's, the calls stay
 * under the 128 pending replies that the bus allows a connection.
 */
#define CROFT_SHARE_ALL_CONNECTIONS 2048
#define CROFT_SHARE_ALL_CALLS 112
#define CROFT_SHARE_ALL_BYTES (2 * CROFT_GIB)
#define CROFT_SHARE_RESERVE_CONNECTIONS 64
#define CROFT_SHARE_RESERVE_CALLS 8
#define CROFT_SHARE_RESERVE_BYTES (512 * CROFT_MIB)

typedef enum {
    CROFT_RESOURCE_CONNECTIONS, /* each with its thread */
    CROFT_RESOURCE_CALLS,       /* to croft-machined */
    CROFT_RESOURCE_BYTES,
    CROFT_N_RESOURCES
} CroftResource;

typedef struct {
    const char *whose;
    gint64 most[CROFT_N_RESOURCES];
} CroftShareKind;

extern const CroftShareKind croft_share_user, croft_share_owner, croft_share_sandbox;
/* The Unix user, or those of root's keys that are tied to no sandbox. */
extern const CroftShareKind croft_share_root;
/* Those who are still to be identified. */
extern const CroftShareKind croft_share_door;
/* All who have no good key or ticket, and those of them at one address or in one machine. */
extern const CroftShareKind croft_share_strangers, croft_share_address;
/* An owner's connections that were one too many, while they read their refusal. */
extern const CroftShareKind croft_share_refused;

typedef struct {
    const CroftShareKind *kind; /* NULL if there is none */
    char name[128];
} CroftShare;

CroftShare croft_share(const CroftShareKind *kind, const char *name);

/* How much of one resource each share has. The caller does the locking. */
typedef struct CroftTally CroftTally;

CroftTally *croft_tally_new(CroftResource resource);
void croft_tally_free(CroftTally *tally);
void croft_tally_add(CroftTally *tally, const CroftShare shares[CROFT_REQUEST_SHARES],
                     gint64 change);
gint64 croft_tally_get(const CroftTally *tally, const CroftShare *share);

/* Whether @amount more is within the share's own limit. */
gboolean croft_tally_share_has_room(const CroftTally *tally, const CroftShare *share,
                                    gint64 amount);

/*
 * Whether all callers together can spare @amount for the wide @share. The more it has already, the
 * more it must leave, so several greedy owners still leave some for one who has nothing.
 */
gboolean croft_tally_total_has_room(const CroftTally *tally, const CroftShare *share,
                                    gint64 amount);
