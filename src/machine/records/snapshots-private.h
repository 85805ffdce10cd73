/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For listing.c. */
#pragma once

#include "machine/base/host.h"

/* Takes whole rows, or NULL. */
GPtrArray *croft_snapshots_from_rows(CroftHost *host, GPtrArray *rows);
