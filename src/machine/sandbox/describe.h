/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sandbox as callers see it. */
#pragma once

#include "machine/records/listing.h"
#include "machine/records/sandboxes.h"

/* A floating a{sv}. Without @in_full it has no diskUsed and no lineage. */
GVariant *croft_sandbox_describe(const CroftSandbox *sandbox, gboolean in_full, GError **error);

/* A floating aa{sv}, none of them in full. */
GVariant *croft_sandboxes_describe(CroftHost *host, const CroftListing *listing, GError **error);

/* The bytes that its disk and its saved memory take on the host. */
gint64 croft_sandbox_measure_disk(const CroftSandbox *sandbox);
