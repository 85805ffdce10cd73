/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Removes what nothing refers to, on request or on a thread of its own. */
#pragma once

#include "common/service.h"
#include "snapshot/store.h"

typedef struct CroftCollector CroftCollector;

CroftCollector *croft_collector_new(CroftService *service);
void croft_collector_free(CroftCollector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftCollector, croft_collector_free)

/* Deletes unused records at once. Their files, and what a crash left, go in the background. */
CROFT_MUST_USE gboolean croft_collector_start(CroftCollector *collector, CroftStore *store,
                                              GError **error);

/* A CroftGarbageFunc. */
void croft_collector_wake(gpointer collector);

/* Collects everything now, and says how much that was. */
CROFT_MUST_USE gboolean croft_collector_run(CroftCollector *collector, gint64 *items, gint64 *bytes,
                                            GError **error);
