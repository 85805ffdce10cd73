/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts a machine: its files, its link, its domain and its NIC. */
#pragma once

#include "machine/node/machine.h"

/* Both return a paused machine whose link is attached. This one boots when it is run. */
CroftPendingMachine *croft_machine_start_boot(CroftHost *host, const CroftSize *size,
                                              CroftStoreItem *disk, GError **error);

/* This one maps @base, which may be NULL, and waits for device state. @console starts its log. */
CroftPendingMachine *croft_machine_start_blank(CroftHost *host, const CroftSize *size,
                                               CroftStoreItem *disk, CroftStoreItem *base,
                                               GBytes *console, GError **error);
