/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* org.croft.Network1.Manager. The bus lets only root call it. */
#pragma once

#include "common/bus-names.h"
#include "common/service.h"
#include "network/enforcer.h"

typedef struct {
    CroftService *service;
    CroftEnforcer *enforcer;
} CroftNetworkBus;

CROFT_MUST_USE gboolean croft_network_bus_export(CroftNetworkBus *bus, GError **error);
