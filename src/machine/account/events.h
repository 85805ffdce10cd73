/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pages of events, for those who follow them. */
#pragma once

#include "machine/records/events.h"

#define CROFT_EVENTS_PAGE_MAX 1000

/* A floating a{sv}, as ListEvents gives it. */
GVariant *croft_events_list(CroftHost *host, const CroftEventsQuery *query, GError **error);

/* At the start, before any event is added. */
CROFT_MUST_USE gboolean croft_events_recover(CroftHost *host, GError **error);
