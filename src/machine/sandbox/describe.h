/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sandbox as callers see it. */
#pragma once

#include "machine/records/sandboxes.h"

/* A floating a{sv}. Without @in_full it has no diskUsed and no lineage. */
GVariant *croft_sandbox_describe(const CroftSandbox *sandbox, gboolean in_full, GError **error);
