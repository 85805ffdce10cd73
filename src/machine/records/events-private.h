/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What events.c shares with event-log.c. */
#pragma once

#include "machine/records/events.h"
#include "machine/records/row.h"

/* Both take the result of a query, and pass a NULL on. The second reads the column id. */
GPtrArray *croft_events_from_rows(GPtrArray *rows);
char *croft_events_take_sandbox(GVariant *row, const CroftOwner *owner, const char *name,
                                GError **error);
