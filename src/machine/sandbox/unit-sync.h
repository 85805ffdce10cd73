/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps croft-sandbox@ID.service active for each sandbox that has a machine, and no other. */
#pragma once

#include "machine/base/host.h"

typedef struct CroftUnitSync CroftUnitSync;

/* It begins by looking at every sandbox and every such unit. */
CroftUnitSync *croft_unit_sync_new(CroftHost *host);
void croft_unit_sync_free(CroftUnitSync *units);

/* The sandbox's state has changed, or it is gone. Its unit follows soon. */
void croft_unit_sync_note(CroftUnitSync *units, const char *id);
