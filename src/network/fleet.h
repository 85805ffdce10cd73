/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All guests, and the namespace's table that enforces their policies. Any thread may call. */
#pragma once

#include "network/guest.h"
#include "network/nft.h"
#include "network/question.h"
#include "network/refusals.h"

typedef struct {
    CroftSettings settings;
    int space;
    int changed; /* an eventfd, written when there are connections to sweep */
    int uses;    /* an eventfd, written when there are uses to take */
    CroftRefusals *refusals;

    GMutex lock; /* over the rest, which is fleet.c's */
    CroftNft nft;
    char *rules;
    gboolean stale; /* the kernel may not have what we have */
    GHashTable *host_elements;
    GHashTable *by_machine;
    GHashTable *by_address;
    GHashTable *sleepers; /* by their sandboxes' ids */
    GHashTable *sleepers_by_address;
    GHashTable *used;    /* a set of sandboxes' ids */
    GHashTable *unswept; /* from an address to when it was first swept, or 0 */
    guint32 last_network;
} CroftFleet;

/* Takes up the guests of an earlier run. Nothing is enforced anew until the first repair. */
CroftFleet *croft_fleet_new(const CroftSettings *settings, int space, GError **error);

/*
 * Loads the table if it is not as we left it, or if @rules are new. Also blocks @host_addresses,
 * ends old grants, and forgets guests whose taps are gone.
 */
CROFT_MUST_USE gboolean croft_fleet_repair(CroftFleet *fleet, const char *rules,
                                           const GArray *host_addresses, GError **error);

CROFT_MUST_USE gboolean croft_fleet_apply(CroftFleet *fleet, const char *machine, GVariant *source,
                                          GError **error);
CROFT_MUST_USE gboolean croft_fleet_release(CroftFleet *fleet, const char *machine, GError **error);

/* Sleepers are apart from guests: a sandbox that is stopping or starting is both. */
CROFT_MUST_USE gboolean croft_fleet_set_sleeper(CroftFleet *fleet, const char *sandbox,
                                                GVariant *source, GError **error);
CROFT_MUST_USE gboolean croft_fleet_remove_sleeper(CroftFleet *fleet, const char *sandbox,
                                                   GError **error);

/* Notes that a peer uses the guest or sleeper that has @address. */
void croft_fleet_note_use(CroftFleet *fleet, const CroftRange *address);

/* Each returns sandboxes' ids, as a floating as. */
GVariant *croft_fleet_list_sleepers(CroftFleet *fleet);
GVariant *croft_fleet_take_uses(CroftFleet *fleet);

/* Refuses new connections to the guests whose places are in the set, and to no others. */
CROFT_MUST_USE gboolean croft_fleet_throttle(CroftFleet *fleet, GHashTable *places, GError **error);

/* Sets the verdict. If @lookup reports addresses, they are allowed when this returns. */
void croft_fleet_judge(CroftFleet *fleet, CroftLookup *lookup);

/* Whether the filter may pass it on. A refusal is noted. */
gboolean croft_fleet_judge_name(CroftFleet *fleet, const CroftQuestion *question);

/* The id of the sandbox that has @address, or NULL. */
char *croft_fleet_find_sandbox(CroftFleet *fleet, const CroftRange *address);

/* The IPv4 address of @machine, or NULL if it has no policy. */
char *croft_fleet_find_address(CroftFleet *fleet, const char *machine);

/* The set of addresses that are due for a sweep, because their policy has changed or gone. */
GHashTable *croft_fleet_take_unswept(CroftFleet *fleet);
