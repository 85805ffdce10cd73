/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whom a request counts against, so that no caller can take what the others need. */
#pragma once

#include "common/quantity.h"

/* A wide one, such as the owner, and perhaps a narrow one within it. */
#define CROFT_LIMIT_GROUPS 2

#define CROFT_LIMIT_OWNER_CONNECTIONS 512
#define CROFT_LIMIT_OWNER_CALLS 80
#define CROFT_LIMIT_OWNER_BYTES (512 * CROFT_MIB)
#define CROFT_LIMIT_SANDBOX_CONNECTIONS 128
#define CROFT_LIMIT_SANDBOX_CALLS 16
#define CROFT_LIMIT_SANDBOX_BYTES (256 * CROFT_MIB)
#define CROFT_LIMIT_UNIDENTIFIED_CONNECTIONS 512
#define CROFT_LIMIT_UNIDENTIFIED_CALLS 6
#define CROFT_LIMIT_ANONYMOUS_CONNECTIONS 256
#define CROFT_LIMIT_ANONYMOUS_CALLS 8
#define CROFT_LIMIT_ANONYMOUS_BYTES (64 * CROFT_MIB)
#define CROFT_LIMIT_ADDRESS_CONNECTIONS 64
#define CROFT_LIMIT_ADDRESS_CALLS 4
#define CROFT_LIMIT_ADDRESS_BYTES (16 * CROFT_MIB)
#define CROFT_LIMIT_REFUSED_CONNECTIONS 64

/*
 * All but the door's together, and what root may have beyond that. With the door's, the calls stay
 * under the 128 pending replies that the bus allows a connection.
 */
#define CROFT_LIMIT_ALL_CONNECTIONS 2048
#define CROFT_LIMIT_ALL_CALLS 112
#define CROFT_LIMIT_ALL_BYTES (2 * CROFT_GIB)
#define CROFT_LIMIT_RESERVE_CONNECTIONS 64
#define CROFT_LIMIT_RESERVE_CALLS 8
#define CROFT_LIMIT_RESERVE_BYTES (512 * CROFT_MIB)

typedef enum {
    CROFT_RESOURCE_CONNECTIONS, /* each with its thread */
    CROFT_RESOURCE_CALLS,       /* to croft-machined */
    CROFT_RESOURCE_BYTES,
    CROFT_N_RESOURCES
} CroftLimitedResource;

typedef struct {
    const char *description;
    gint64 max[CROFT_N_RESOURCES];
} CroftLimitGroupKind;

extern const CroftLimitGroupKind croft_limit_group_user, croft_limit_group_owner,
    croft_limit_group_sandbox;
/* The Unix user, or those of root's keys that are tied to no sandbox. */
extern const CroftLimitGroupKind croft_limit_group_root;
/* Those who are still to be identified. */
extern const CroftLimitGroupKind croft_limit_group_unidentified;
/* All who have no good key or ticket, and those of them at one address or in one machine. */
extern const CroftLimitGroupKind croft_limit_group_anonymous, croft_limit_group_address;
/* An owner's connections that were one too many, while they read their refusal. */
extern const CroftLimitGroupKind croft_limit_group_refused;

typedef struct {
    const CroftLimitGroupKind *kind; /* NULL if there is none */
    char name[128];
} CroftLimitGroup;

CroftLimitGroup croft_limit_group(const CroftLimitGroupKind *kind, const char *name);

/* How much of one resource each share has. The caller does the locking. */
typedef struct CroftGroupUsage CroftGroupUsage;

CroftGroupUsage *croft_group_usage_new(CroftLimitedResource resource);
void croft_group_usage_free(CroftGroupUsage *usage);
void croft_group_usage_add(CroftGroupUsage *usage, const CroftLimitGroup groups[CROFT_LIMIT_GROUPS],
                           gint64 change);
gint64 croft_group_usage_get(const CroftGroupUsage *usage, const CroftLimitGroup *group);

/* Whether @amount more is within the share's own limit. */
gboolean croft_group_usage_has_room(const CroftGroupUsage *usage, const CroftLimitGroup *group,
                                    gint64 amount);

/*
 * Whether all callers together can spare @amount for the wide @group. The more it has already, the
 * more it must leave, so several greedy owners still leave some for one who has nothing.
 */
gboolean croft_group_usage_total_has_room(const CroftGroupUsage *usage,
                                          const CroftLimitGroup *group, gint64 amount);
