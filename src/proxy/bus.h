/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* org.croft.Proxy1. The bus's policy lets only root call. */
#pragma once

#include "common/bus-names.h"
#include "common/service.h"
#include "proxy/hosted/hosting.h"

typedef struct {
    CroftService *service;
    CroftHosting *hosting;
} CroftProxyBus;

CROFT_MUST_USE gboolean croft_proxy_bus_export(CroftProxyBus *bus, GError **error);
