/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One thread tells the cluster which of this host's sandboxes their peers can reach or wake. It
 * works from the records, in batches, and no operation waits for it.
 */
#pragma once

#include "machine/base/host.h"

void croft_publish_start(CroftHost *host);
void croft_publish_stop(void);

/* The sandbox is gone, or has changed. Any thread may call, also on a host that is alone. */
void croft_publish_note_change(const char *id);
