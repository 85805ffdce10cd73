/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A queue of operations for each id, first come first served, so that none interleave. */
#pragma once

#include <glib.h>

typedef struct CroftTurns CroftTurns;
typedef struct CroftTurn CroftTurn;

CroftTurns *croft_turns_new(void);
void croft_turns_free(CroftTurns *turns);

/* Waits for those who came earlier. Another thread may end the turn. */
CroftTurn *croft_turn_take(CroftTurns *turns, const char *id);

/* NULL if there would be a wait. */
CroftTurn *croft_turn_try(CroftTurns *turns, const char *id);

void croft_turn_end(CroftTurn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTurn, croft_turn_end)

/* Holds the turn until the end of the scope. */
#define CROFT_TAKE_TURN(turns, id)                                                                 \
    G_GNUC_UNUSED g_autoptr(CroftTurn) G_PASTE(turn_, __LINE__) = croft_turn_take(turns, id)
