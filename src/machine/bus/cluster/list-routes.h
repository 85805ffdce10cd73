/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The routes of the lists, and of the history of a sandbox that may have been deleted. */
#pragma once

#include "machine/bus/cluster/route.h"

extern const CroftRoute croft_list_routes[];
