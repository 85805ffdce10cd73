/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Holds all guests' policies, and keeps the namespace's table in step with them. Thread-safe. */
#pragma once

#include "network/filter-query.h"
#include "network/guest.h"
#include "network/nft.h"
#include "network/numbers.h"
#include "network/refusals.h"
#include "network/remotes.h"

typedef struct {
    CroftSettings settings;
    int netns;
    int changed; /* an eventfd, written when there are connections to sweep */
    int uses;    /* an eventfd, written when there are uses to take */
    CroftRefusals *refusals;

    GMutex lock; /* guards the rest, which is private */
    CroftNft nft;
    char *rules;
    gboolean stale; /* the kernel's table may differ from our state */
    GHashTable *host_elements;
    GHashTable *by_machine;
    GHashTable *by_address;
    GHashTable *sleepers; /* by their sandboxes' ids */
    GHashTable *sleepers_by_address;
    GHashTable *used;    /* a set of sandboxes' ids */
    GHashTable *unswept; /* from an address to when it was first swept, or 0 */
    CroftRemotes remotes;
    CroftNetworkNumbers numbers;
} CroftEnforcer;

/*
 * Restores the guests of an earlier run. The kernel's table is left alone until the first repair.
 */
CroftEnforcer *croft_enforcer_new(const CroftSettings *settings, int netns, GError **error);

/*
 * Loads the table if something else has changed it, or if @rules are new. Also blocks
 * @host_addresses, expires grants, and forgets guests whose taps are gone.
 */
CROFT_MUST_USE gboolean croft_enforcer_repair(CroftEnforcer *enforcer, const char *rules,
                                              const GArray *host_addresses, GError **error);

CROFT_MUST_USE gboolean croft_enforcer_apply(CroftEnforcer *enforcer, const char *machine,
                                             GVariant *source, GError **error);
CROFT_MUST_USE gboolean croft_enforcer_release(CroftEnforcer *enforcer, const char *machine,
                                               GError **error);

/* Sleepers are kept apart from guests: a sandbox that is stopping or starting is both. */
CROFT_MUST_USE gboolean croft_enforcer_set_sleeper(CroftEnforcer *enforcer, const char *sandbox,
                                                   GVariant *source, GError **error);
CROFT_MUST_USE gboolean croft_enforcer_remove_sleeper(CroftEnforcer *enforcer, const char *sandbox,
                                                      GError **error);

/* A remote replaces any that has its address. @policy, which has a host, is taken. */
CROFT_MUST_USE gboolean croft_enforcer_set_remote(CroftEnforcer *enforcer, CroftPolicy *policy,
                                                  GError **error);
CROFT_MUST_USE gboolean croft_enforcer_remove_remote(CroftEnforcer *enforcer, guint32 address_index,
                                                     GError **error);
gboolean croft_enforcer_has_remote(CroftEnforcer *enforcer, const CroftRange *address);

typedef void (*CroftPolicyFunc)(const CroftPolicy *policy, gpointer data);
void croft_enforcer_foreach_remote(CroftEnforcer *enforcer, CroftPolicyFunc func, gpointer data);

/* Notes that a peer uses the guest or sleeper that has @address. */
void croft_enforcer_note_use(CroftEnforcer *enforcer, const CroftRange *address);

/* Each returns sandboxes' ids, as a floating as. */
GVariant *croft_enforcer_list_sleepers(CroftEnforcer *enforcer);
GVariant *croft_enforcer_take_uses(CroftEnforcer *enforcer);

/* Refuses new connections from the guests with these address indexes, and from no others. */
CROFT_MUST_USE gboolean croft_enforcer_throttle(CroftEnforcer *enforcer,
                                                GHashTable *address_indexes, GError **error);

/* Sets the verdict. If @lookup reports addresses, they are allowed when this returns. */
void croft_enforcer_check_lookup(CroftEnforcer *enforcer, CroftLookup *lookup);

/* Whether the filter may forward the connection. A refusal is recorded. */
gboolean croft_enforcer_check_filter_query(CroftEnforcer *enforcer, const CroftFilterQuery *query);

/* The id of the sandbox that has @address, or NULL. */
char *croft_enforcer_find_sandbox(CroftEnforcer *enforcer, const CroftRange *address);

/* The IPv4 address of @machine, or NULL if it has no policy. */
char *croft_enforcer_find_address(CroftEnforcer *enforcer, const char *machine);

/* The set of addresses that are due for a sweep, because their policy has changed or gone. */
GHashTable *croft_enforcer_take_unswept(CroftEnforcer *enforcer);
