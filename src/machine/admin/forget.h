/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Brings a forgotten host's sandboxes and snapshots back from S3, on the other hosts. */
#pragma once

#include "machine/cluster/remote.h"

#define CROFT_OPERATION_RECOVER "s3.recover"
/* In the status of a host that has a store. */
#define CROFT_STATUS_HAS_S3 "s3"

/*
 * Adds a note for each that is back or lost. If a copy could not be read it fails, and can be
 * repeated.
 */
CROFT_MUST_USE gboolean croft_forget_recover_all(CroftHost *host, const char *name,
                                                 GPtrArray *notes, GError **error);

/* That operation, on the host that is to have the thing. */
GVariant *croft_forget_recover(CroftRemoteCall *call, GError **error);
