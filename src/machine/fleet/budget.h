/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Watching budgets run out. */
#pragma once

#include "machine/host.h"

#define CROFT_BUDGET_WARNING_SHARE 0.8

/* Adds the events that are due. Returns rows with the id of each sandbox that has to stop. */
GPtrArray *croft_budget_review(CroftHost *host, GError **error);

gboolean croft_budget_is_spent(CroftHost *host, gint64 owner);
