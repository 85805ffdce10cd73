/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A machine's state apart from its memory and disk: processors, timers and devices. */
#pragma once

#include "machine/node/machine.h"

#define CROFT_DEVICES_BYTES_MAX (16 * CROFT_MIB)

/* The machine must be paused. */
GBytes *croft_devices_save(CroftMachine *machine, GError **error);

/* For a blank machine whose memory and disk are in place. It stays paused. */
CROFT_MUST_USE gboolean croft_devices_load(CroftMachine *machine, GBytes *devices, GError **error);

GBytes *croft_devices_read(const char *path, GError **error);
