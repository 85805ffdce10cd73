/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Limit groups: the sets of callers that are charged for a request's connection, D-Bus calls and
 * memory, so that no caller can starve the others.
 */
#pragma once

#include "common/quantity.h"

/* A request is in a primary group, such as its owner, and perhaps in a subgroup of that. */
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
 * The totals for all groups but the unidentified, and root's reserve on top. Even with the
 * unidentified, calls stay under the bus's limit of 128 pending replies for a connection.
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
/* The Unix user root, or root's keys that are not restricted to one sandbox. */
extern const CroftLimitGroupKind croft_limit_group_root;
/* Connections whose key or ticket has not been checked yet. */
extern const CroftLimitGroupKind croft_limit_group_unidentified;
/* All callers without a valid key or ticket, and those of them at one address or in one VM. */
extern const CroftLimitGroupKind croft_limit_group_anonymous, croft_limit_group_address;
/* An owner's connections that were over the limit, while they read the error. */
extern const CroftLimitGroupKind croft_limit_group_refused;

typedef struct {
    const CroftLimitGroupKind *kind; /* NULL if there is none */
    char name[128];
} CroftLimitGroup;

CroftLimitGroup croft_limit_group(const CroftLimitGroupKind *kind, const char *name);

/* How much of one resource each group is using. The caller does the locking. */
typedef struct CroftGroupUsage CroftGroupUsage;

CroftGroupUsage *croft_group_usage_new(CroftLimitedResource resource);
void croft_group_usage_free(CroftGroupUsage *usage);
void croft_group_usage_add(CroftGroupUsage *usage, const CroftLimitGroup groups[CROFT_LIMIT_GROUPS],
                           gint64 change);
gint64 croft_group_usage_get(const CroftGroupUsage *usage, const CroftLimitGroup *group);

/* Whether @amount more is within the group's own limit. */
gboolean croft_group_usage_has_room(const CroftGroupUsage *usage, const CroftLimitGroup *group,
                                    gint64 amount);

/* Whether the total can spare @amount for the primary @group, by common/fair-share.h. */
gboolean croft_group_usage_total_has_room(const CroftGroupUsage *usage,
                                          const CroftLimitGroup *group, gint64 amount);
