/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a member of a cluster does for its owners in the background. */
#pragma once

#include "machine/base/host.h"

void croft_accounts_upkeep_start(CroftHost *host);
void croft_accounts_upkeep_stop(void);
