/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* org.croft.Snapshot1.Manager. The bus's policy lets only root reach it. */
#pragma once

#include "common/bus-names.h"
#include "snapshot/collector.h"
#include "snapshot/merger.h"

typedef struct {
    CroftService *service;
    CroftStore *store;
    CroftCollector *collector;
    CroftMerger *merger;
    GCancellable *stopping; /* ends the copies that are under way */
} CroftSnapshotBus;

CROFT_MUST_USE gboolean croft_snapshot_bus_export(CroftSnapshotBus *bus, GError **error);
