/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files of a machine's disk, and which of them its QEMU writes to. */
#pragma once

#include "machine/node/machine.h"

/* A QEMU keeps each of these open until it ends. */
#define CROFT_DRIVE_SWITCHES_MAX 16

/* Links the disk's chain into the machine's folder, and returns the paths, topmost first. */
GStrv croft_drive_link(CroftMachine *machine, GError **error);

/* FALSE after too many switches, or once the files that it wrote are larger than its disk. */
gboolean croft_drive_may_switch(CroftMachine *machine);

/*
 * Has QEMU open @overlay, an empty disk over the one that it writes to. The guest notices nothing.
 */
CROFT_MUST_USE gboolean croft_drive_open(CroftMachine *machine, CroftStoreItem *overlay,
                                         GError **error);

/* Has it write there from now on, and flush and close the file beneath. This can be repeated. */
CROFT_MUST_USE gboolean croft_drive_switch(CroftMachine *machine, CroftStoreItem *overlay,
                                           GError **error);
