/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Figures of a sandbox and of the host. None comes from a guest. */
#pragma once

#include "machine/records/sandboxes.h"

typedef struct {
    double cpu_seconds;
    gint64 memory;
} CroftMachineLoad;

/* All zeros if there is no such machine, or it has ended. */
CroftMachineLoad croft_metrics_measure(CroftHost *host, const char *machine_id);

/* These two return a floating a{sv}. */
GVariant *croft_metrics_of_sandbox(const CroftSandbox *sandbox, GError **error);
GVariant *croft_metrics_get_health(CroftHost *host);

/* In Prometheus's text format. */
char *croft_metrics_of_host(CroftHost *host, GError **error);
