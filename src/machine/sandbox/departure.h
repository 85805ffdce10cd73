/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The source's side of a move. arrival.h has the target's, and cluster/verdict.h their rules. */
#pragma once

#include "machine/records/sandboxes.h"

#define CROFT_OPERATION_OFFER "move.offer"
#define CROFT_OPERATION_TAKE "move.take"

typedef struct {
    gboolean runs;         /* the target starts it */
    gboolean suspends;     /* and then suspends it */
    gboolean may_boot;     /* also if its memory does not fit the target's processor */
    const CroftSize *room; /* or NULL: the target must be able to run that size */
} CroftMoveManner;

/* A target that has agreed. It keeps what it fetched until this is freed. */
typedef struct {
    char *host;
    int hold;
} CroftMoveTarget;

void croft_move_target_free(CroftMoveTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMoveTarget, croft_move_target_free)

/* What a target must know of the sandbox, as an a{sv}. This needs its lock. */
GVariant *croft_departure_describe(CroftSandbox *sandbox, const CroftMoveManner *manner,
                                   GError **error);

/*
 * Has the host @name or, for NULL, the best that will, check @offer and fetch the sealed items. The
 * sandbox may run meanwhile, and needs no lock.
 */
CroftMoveTarget *croft_departure_find_target(CroftHost *host, GVariant *offer, const char *name,
                                             GError **error);

/*
 * Hands over a sandbox that has no machine, under its lock, and returns the target's description
 * of it. Also after a failure, *@is_here tells whether it is still this host's to run.
 */
GVariant *croft_sandbox_depart(CroftSandbox *sandbox, const CroftMoveTarget *target,
                               const CroftMoveManner *manner, gboolean *is_here, GError **error);
