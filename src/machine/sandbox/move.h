/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves a sandbox, in any state, to another host of the cluster. */
#pragma once

#include "machine/base/host.h"

typedef struct {
    const char *target; /* or NULL, for the best */
    gboolean may_boot;  /* where its memory cannot run */
    gboolean restores;  /* one that a drain or a shutdown had stopped runs again */
} CroftMoveRequest;

CROFT_MUST_USE gboolean croft_move_check_cluster(CroftHost *host, GError **error);

/* Returns its description at its new home, which is not floating. */
GVariant *croft_sandbox_move(CroftHost *host, const char *id, const CroftMoveRequest *request,
                             GError **error);

/* A CroftJobFunc without an id: takes up the moves that were cut short. */
void croft_moves_finish(CroftHost *host, const char *unused);

/* Settles what is in transit, as far as the directory can tell, and waits for that. */
void croft_moves_settle_all(CroftHost *host);
