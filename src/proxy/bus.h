/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* org.croft.Proxy1. The bus's policy lets only root call. */
#pragma once

#include "proxy/proxy.h"

CROFT_MUST_USE gboolean croft_proxy_bus_export(CroftProxy *proxy, GError **error);
