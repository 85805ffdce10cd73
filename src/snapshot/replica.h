/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One item, without its ancestors, on its way to another host's store. */
#pragma once

#include "common/service.h"
#include "snapshot/store.h"

/* Opens an item that can be copied. */
CroftItem *croft_replica_open(CroftStore *store, const char *id, GError **error);

CROFT_MUST_USE gboolean croft_replica_write(const CroftItem *item, int fd, GCancellable *stopping,
                                            GError **error);

/* The same behind the reply, to a socket which is returned; or -1. It takes @item. */
CROFT_MUST_USE int croft_replica_serve(CroftItem *item, CroftService *service,
                                       GCancellable *stopping, GError **error);

/* A sealed item must have @id in the stream too, and an unsealed disk another. */
CroftItem *croft_replica_read(CroftStore *store, const char *holder, const char *id, int fd,
                              GCancellable *stopping, GError **error);
