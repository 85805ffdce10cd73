/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A machine that has a policy, and its record under /run, which outlasts a restart of the service.
 * A sleeper is kept in the same way: it is a stopped sandbox that a peer's connection would wake.
 * So is a remote: a sandbox on another host.
 */
#pragma once

#include "network/lookup.h"
#include "network/policy.h"

#define CROFT_GRANTS_MAX 512
/* Well beyond the TTL that guests are told, for programs that hold on to an address. */
#define CROFT_GRANT_LIFE (10 * G_TIME_SPAN_MINUTE)

/* An address that an allowed name resolved to. */
typedef struct {
    CroftRange address;
    guint32 mark;   /* of the entry that allowed the name */
    gint64 expires; /* in monotonic time */
} CroftAddressGrant;

typedef struct {
    char *machine; /* of a sleeper or a remote, only the name of its record */
    char *tap;     /* NULL for those */
    gint64 since;
    CroftPolicy *policy;
    guint32 networks[CROFT_SLOTS]; /* a number for each of the policy's, unique across owners */
    GArray *grants;                /* of CroftAddressGrant, the first to expire first */
    gboolean is_throttled;         /* it may open no connection */
    GHashTable *enforced;          /* the elements that the kernel has */
} CroftNetworkGuest;

/* The names of their records, used instead of a machine's id. */
char *croft_network_guest_name_sleeper(const char *sandbox);
char *croft_network_guest_name_remote(guint32 address_index);

/* Takes @policy. */
CroftNetworkGuest *croft_network_guest_new(const char *machine, CroftPolicy *policy);
void croft_network_guest_free(CroftNetworkGuest *guest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftNetworkGuest, croft_network_guest_free)

/* Takes @policy, and drops the grants of entries that it lacks. */
void croft_network_guest_set_policy(CroftNetworkGuest *guest, CroftPolicy *policy);

/* Both return whether the set of grants has changed. When it is full, the oldest is evicted. */
gboolean croft_network_guest_grant(CroftNetworkGuest *guest, const CroftRange *address,
                                   guint32 mark, gint64 now);
gboolean croft_network_guest_expire(CroftNetworkGuest *guest, gint64 now);

CROFT_MUST_USE gboolean croft_network_guest_save(const CroftNetworkGuest *guest, GError **error);
CroftNetworkGuest *croft_network_guest_load(const char *machine, const CroftSettings *settings,
                                            GError **error);
void croft_network_guest_remove_record(const char *machine);

/* The machines, sleepers and remotes that have a record. */
GStrv croft_network_guest_list_records(void);
