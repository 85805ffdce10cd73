/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Gives the events of all hosts one order, and each host a copy of them.
 *
 * A host has one key in etcd, which holds its latest batch of events. All hosts watch these keys,
 * and number the events in the order of the revisions, so they agree on the ids. A batch names the
 * revision of the one that it replaced. That tells a host that it missed one, and it then catches
 * up with another host's copy. Until they are published, events wait in the host's own records.
 */
#pragma once

#include "machine/cluster/remote.h"

typedef struct CroftEventLog CroftEventLog;

CroftEventLog *croft_event_log_new(CroftHost *host);
void croft_event_log_free(CroftEventLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftEventLog, croft_event_log_free)

/* There may be new events in this host's own records. This does not block. */
void croft_event_log_wake(CroftEventLog *log);

/*
 * Waits a few seconds at most, until the copy has all of this host's events up to its own id
 * @own_id, and all that the cluster had when this host joined.
 */
CROFT_MUST_USE gboolean croft_event_log_await(CroftHost *host, gint64 own_id, GError **error);

#define CROFT_READ_EVENTS "ReadEvents"
GVariant *croft_event_log_handle_read(CroftRemoteCall *call, GError **error);
