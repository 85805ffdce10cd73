/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A queue of operations for each id, by priority and then by arrival, so that none interleave. */
#pragma once

#include "common/error.h"

typedef struct CroftTurns CroftTurns;
typedef struct CroftTurn CroftTurn;

typedef enum {
    CROFT_PRIORITY_NORMAL,
    CROFT_PRIORITY_STOP, /* one that the host decides on */
    CROFT_PRIORITY_DELETE,
} CroftPriority;

CroftTurns *croft_turns_new(void);
void croft_turns_free(CroftTurns *turns);

/*
 * Waits for those of at least @priority who came earlier, and interrupts a holder of less. At
 * normal priority it fails if the caller leaves meanwhile. Another thread may end the turn.
 */
CroftTurn *croft_turn_await(CroftTurns *turns, const char *id, CroftPriority priority,
                            GError **error);

/* At normal priority, and without fail: for turns that nobody holds for long. */
CroftTurn *croft_turn_take(CroftTurns *turns, const char *id);

/* NULL if there would be a wait. */
CroftTurn *croft_turn_try(CroftTurns *turns, const char *id);

/* Whether a call has the turn or waits for it. Those of the guest of sandbox @id do not count. */
gboolean croft_turns_have_call(CroftTurns *turns, const char *id);

void croft_turn_end(CroftTurn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTurn, croft_turn_end)

/* Holds the turn until the end of the scope. */
#define CROFT_TAKE_TURN(turns, id)                                                                 \
    G_GNUC_UNUSED g_autoptr(CroftTurn) G_PASTE(turn_, __LINE__) = croft_turn_take(turns, id)
