/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/part.h"

const CroftClusterPart croft_member_part = {NULL};
