/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the parts of croft-proxyd share. */
#pragma once

#include "common/service.h"
#include "proxy/permits.h"

#define CROFT_PROXY_BUS_NAME "org.croft.Proxy1"

typedef struct CroftHosting CroftHosting;

typedef struct {
    CroftService *service;
    CroftMachined *machined;
    CroftPermits *permits;
    CroftHosting *hosting;
} CroftProxy;
