/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Admits and records new sandboxes, before they have machines. A batch is those of one call. */
#pragma once

#include "machine/records/sandbox-spec.h"

/*
 * Records @count sandboxes as starting, all or none, and returns them with their locks held. If
 * there are several, a given name gets -1, -2 and so on.
 */
GPtrArray *croft_batch_record(CroftHost *host, const CroftSandboxSpec *spec, guint count,
                              GError **error);

/* Removes a sandbox that could not be started, unless the next croft-machined will finish it. */
void croft_batch_abandon(CroftSandbox *sandbox, const GError *cause);
