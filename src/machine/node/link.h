/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The units of a machine's croft-link. */
#pragma once

#include "machine/base/host.h"

CROFT_MUST_USE gboolean croft_link_unit_start(CroftHost *host, const char *machine, GError **error);
void croft_link_unit_stop(CroftHost *host, const char *machine);
