/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Limits how many threads do something at once, separately for each name. Others wait in line. */
#pragma once

#include "common/error.h"

typedef struct CroftTurns CroftTurns;

CroftTurns *croft_turns_new(guint active_max, guint waiting_max, GTimeSpan patience);
void croft_turns_free(CroftTurns *turns);

/* Gives up if the peer of @socket leaves; -1 is no socket. A full line is rate_limited. */
CROFT_MUST_USE gboolean croft_turns_begin(CroftTurns *turns, const char *name, int socket,
                                          GError **error);
void croft_turns_end(CroftTurns *turns, const char *name);
