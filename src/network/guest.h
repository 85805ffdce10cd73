/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A machine that has a policy, and its record under /run, from which the service starts again.
 * A sleeper is kept in the same way: a sandbox without a machine, which a peer's connection wakes.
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
} CroftGrant;

typedef struct {
    char *machine; /* of a sleeper, only the name of its record */
    char *tap;     /* NULL for a sleeper */
    gint64 since;
    CroftPolicy *policy;
    guint32 networks[CROFT_SLOTS]; /* a number for each of the policy's, unique across owners */
    GArray *grants;                /* of CroftGrant, the first to expire first */
    gboolean is_throttled;         /* it may open no connection */
    GHashTable *enforced;          /* the elements that the kernel has */
} CroftGuest;

/* What a sleeper has in place of a machine's id. */
char *croft_guest_name_sleeper(const char *sandbox);

/* Takes @policy. */
CroftGuest *croft_guest_new(const char *machine, CroftPolicy *policy);
void croft_guest_free(CroftGuest *guest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftGuest, croft_guest_free)

/* Takes @policy, and drops the grants of entries that it lacks. */
void croft_guest_set_policy(CroftGuest *guest, CroftPolicy *policy);

/* Both return whether more has changed than a time. The oldest grant makes room for a new one. */
gboolean croft_guest_grant(CroftGuest *guest, const CroftRange *address, guint32 mark, gint64 now);
gboolean croft_guest_expire(CroftGuest *guest, gint64 now);

CROFT_MUST_USE gboolean croft_guest_save(const CroftGuest *guest, GError **error);
CroftGuest *croft_guest_load(const char *machine, const CroftSettings *settings, GError **error);
void croft_guest_remove_record(const char *machine);

/* The machines and sleepers that have a record. */
GStrv croft_guest_list_records(void);
