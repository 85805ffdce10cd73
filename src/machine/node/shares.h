/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A machine's share of the host's processors, memory and disk. */
#pragma once

#include "machine/base/host.h"

/* Where an administrator can limit all sandboxes together, in libvirt's and in systemd's words. */
#define CROFT_PARTITION "/machine/croft"
#define CROFT_SLICE "machine-croft.slice"

/* A CroftJobFunc, for a machine whose QEMU has started. */
void croft_shares_give(CroftHost *host, const char *id);
