/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Timed stops and deletions. Each interrupts other operations only if it is really due. */
#pragma once

#include "machine/base/host.h"

/* For its time of deletion, or its lease. */
void croft_sandbox_delete_if_due(CroftHost *host, const char *id);

/* For its deadline, its owner's budget, or being idle. */
void croft_sandbox_stop_if_due(CroftHost *host, const char *id);
