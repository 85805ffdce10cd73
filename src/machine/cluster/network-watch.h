/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One thread tells croft-networkd of the other hosts, and of their sandboxes that this host's may
 * reach. It takes nothing away that etcd has not confirmed, so traffic goes on without quorum.
 */
#pragma once

#include "machine/base/host.h"

void croft_network_watch_start(CroftHost *host);
void croft_network_watch_stop(void);

/*
 * This host has @change more sandboxes of that owner in each of @networks, an as. With 0 it is
 * about to have one. Any thread may call, also on a host that is alone.
 */
void croft_network_watch_count(const char *owner_name, gint64 owner, GVariant *networks,
                               int change);

/* All of this host's sandboxes have been counted. */
void croft_network_watch_note_counted(void);

/* croft-networkd has started, and may have lost what it was told. */
void croft_network_watch_note_restart(void);

/* After a stop: has croft-networkd forget the other hosts. */
CROFT_MUST_USE gboolean croft_network_watch_clear(CroftHost *host, GError **error);
