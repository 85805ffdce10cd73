/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sandboxes that must not run here until the directory has said where they belong. */
#pragma once

#include "machine/base/host.h"

typedef enum {
    CROFT_ROLE_NONE,
    CROFT_ROLE_LEAVING,
    CROFT_ROLE_ARRIVING,
    CROFT_ROLE_RECOVERING, /* from the copy of a host that was forgotten */
    CROFT_ROLE_ASTRAY,     /* another host has it, but not all that is on its disk here */
    CROFT_N_ROLES
} CroftRole;

#define CROFT_TRANSIT_PEER_MAX 255

typedef struct {
    CroftRole role;
    char peer[CROFT_TRANSIT_PEER_MAX + 1];
    gint64 revision; /* of the directory's entry, which the change of home expects */
} CroftTransit;

/* The role is CROFT_ROLE_NONE for one that is not in transit. */
CROFT_MUST_USE gboolean croft_transit_read(CroftHost *host, const char *id, CroftTransit *transit,
                                           GError **error);

/* Both are durable. Between them the sandbox has no events. */
CROFT_MUST_USE gboolean croft_transit_begin(CroftHost *host, const char *id, CroftRole role,
                                            const char *peer, gint64 revision, GError **error);
CROFT_MUST_USE gboolean croft_transit_end(CroftHost *host, const char *id, GError **error);

CROFT_MUST_USE gboolean croft_transit_add_event(CroftHost *host, const char *id, const char *type,
                                                const char *peer, GError **error);

/* Those in transit, and those that were stopped for a move and are to run again. */
GStrv croft_transits_list_unfinished(CroftHost *host, GError **error);

/*
 * A durable transaction, for a change to a sandbox that takes no lock. If its record is on the way
 * to another host, the change would be lost, so this first waits for the move to end.
 */
CROFT_MUST_USE gboolean croft_records_change_sandbox(CroftHost *host, const char *id,
                                                     CroftTransactionFunc func, gpointer data,
                                                     GError **error);
