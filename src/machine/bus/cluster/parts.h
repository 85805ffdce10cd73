/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes all of croft-machined into a cluster and out of it. */
#pragma once

#include "machine/base/host.h"

/* At the start of the service: a member carries on, and finishes a join that was cut short. */
CROFT_MUST_USE gboolean croft_parts_start(CroftHost *host, GError **error);
void croft_parts_stop(CroftHost *host);

/*
 * Once croft-clusterd has its membership. If a check refuses, the host is still alone, with the
 * error WRONG_STATE. After any other failure it goes on trying.
 */
CROFT_MUST_USE gboolean croft_parts_join(CroftHost *host, GPtrArray *notes, GError **error);

/* Before croft-clusterd drops its membership. */
CROFT_MUST_USE gboolean croft_parts_leave(CroftHost *host, GError **error);

/* After that host's entry has gone from the members. */
CROFT_MUST_USE gboolean croft_parts_forget(CroftHost *host, const char *name, GPtrArray *notes,
                                           GError **error);
