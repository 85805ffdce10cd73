/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where croft-machined is on the system bus. */
#pragma once

#include "common/bus-names.h"

#define CROFT_FLEET_INTERFACE CROFT_MACHINED_NAME ".Fleet"
