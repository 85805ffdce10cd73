/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes all of croft-machined into a cluster and out of it. */
#pragma once

#include "machine/bus/methods.h"

/* First at the start of the service, and last at its exit: finds whether this host is a member. */
CROFT_MUST_USE gboolean croft_parts_open(CroftHost *host, GError **error);
void croft_parts_close(CroftHost *host);

/* After the recovery: a member carries on, and finishes a join that was cut short. */
void croft_parts_start(CroftHost *host);
void croft_parts_stop(CroftHost *host);

/* Answers a call whose caller is known, on whichever hosts it concerns. */
GVariant *croft_parts_route(CroftBusRequest *request, GError **error);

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
