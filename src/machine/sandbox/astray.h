/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A sandbox is astray if its record is here and its home is another host, as after a restored
 * backup or a forgotten host's return. It must not run, but its disk may have writes that exist
 * nowhere else. So that becomes a snapshot of its owner's, and the record goes. A snapshot never
 * changes, so its second record just goes.
 */
#pragma once

#include "machine/base/host.h"

/* A CroftJobFunc. It checks for itself, and passes over the ids of other things. */
void croft_astray_set_aside(CroftHost *host, const char *id);
