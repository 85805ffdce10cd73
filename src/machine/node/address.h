/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sandbox's address index, which is its host number in the subnet. */
#pragma once

#include "machine/node/machine.h"

/* Gives the machine an index that no sandbox has, if one is left. */
void croft_address_reserve(CroftMachine *machine);
