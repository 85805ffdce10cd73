/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which host should get a new machine, by what each has said of itself. */
#pragma once

#include "machine/cluster/cluster.h"

/* Members of a host's status. The first is a flag, the last a list, and the others bytes. */
#define CROFT_STATUS_OPEN "open"
#define CROFT_STATUS_FREE_MEMORY "freeMemory"
#define CROFT_STATUS_ROOM "room" /* for the sizes of more machines, which may overcommit */
#define CROFT_STATUS_WARM "warm"

/* How a pool that has a ready machine is listed. */
char *croft_placement_name_pool(const char *disk_item, const CroftSize *size);

typedef struct {
    const char *disk_item;      /* of its image or snapshot; or NULL */
    CroftSize size;             /* a disk of 0 is any */
    const char *const *holders; /* the hosts that have that item; or NULL */
    const char *except;         /* a host to leave out, or NULL */
} CroftNeeds;

/*
 * The names of the hosts that are up and open, the best first: those with a warm pool, then those
 * with the item, then by free memory. Last come those that seem to have no room. Hosts within a
 * quarter of the freest count as equal: then this host is first, and the others are in any order.
 */
GStrv croft_placement_rank(CroftHost *host, const CroftNeeds *wanted);

/* The same for any array of CroftClusterHost. */
GStrv croft_placement_rank_hosts(const GPtrArray *hosts, const char *own, const CroftNeeds *wanted);
