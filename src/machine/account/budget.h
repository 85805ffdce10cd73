/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Warns owners as their budgets run out, and finds the sandboxes to stop. */
#pragma once

#include "machine/base/host.h"

#define CROFT_BUDGET_WARNING_SHARE 0.8

/* Adds the events that are due. Returns a CroftSandboxSummary of each sandbox that has to stop. */
GPtrArray *croft_budget_review(CroftHost *host, GError **error);

/* In a cluster: tells it what was spent here, and has one of its hosts add each event. */
CROFT_MUST_USE gboolean croft_budget_share(CroftHost *host, GError **error);

gboolean croft_budget_is_spent(CroftHost *host, gint64 owner);

/* Fails for a budget that nothing could use up. A negative one is none. */
CROFT_MUST_USE gboolean croft_budget_check_reachable(CroftHost *host, double budget,
                                                     GError **error);

/* The same for OwnerBudget, and for budgets that were given before the prices were removed. */
CROFT_MUST_USE gboolean croft_budget_check_all(CroftHost *host, GError **error);
