/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pages of events, for those who follow them. */
#pragma once

#include "api/limits.h"
#include "machine/records/events.h"

/* A floating a{sv}, as ListEvents gives it. */
GVariant *croft_events_list(CroftHost *host, const CroftEventsQuery *query, GError **error);

/* At the start, before any event is added. */
CROFT_MUST_USE gboolean croft_events_recover(CroftHost *host, GError **error);
