/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Ends a sandbox's transit as cluster/verdict.h says. All of these need its lock. */
#pragma once

#include "machine/records/sandboxes.h"
#include "machine/records/transits.h"

/*
 * Succeeds if the sandbox is this host's, as one that is not in transit is. It fails with NOT_FOUND
 * if it is not, and with UNAVAILABLE while the directory cannot tell.
 */
CROFT_MUST_USE gboolean croft_sandbox_settle(CroftSandbox *sandbox, GError **error);

/*
 * Before a start: records from a backup may have a sandbox that has moved since. A host that cannot
 * ask the directory goes by its records.
 */
CROFT_MUST_USE gboolean croft_sandbox_check_home(const CroftSandbox *sandbox, GError **error);

/* For whoever knows the outcome. */
CROFT_MUST_USE gboolean croft_transit_keep(CroftSandbox *sandbox, const CroftTransit *transit,
                                           GError **error);
CROFT_MUST_USE gboolean croft_transit_drop(CroftSandbox *sandbox, GError **error);

/* As croft_dump_make(), with the member "mounts". */
GVariant *croft_transit_dump(CroftHost *host, const char *id, GError **error);

/* Returns FALSE, with the NOT_FOUND on which a route asks the directory again. */
gboolean croft_sandbox_fail_moved(const CroftSandbox *sandbox, GError **error);
