/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sites of the REST API. api/routes.h, which is generated, declares /api/v1 and its handlers.
 */
#pragma once

#include "api/routes.h"

/* /health and /metrics, without the base. */
extern const CroftSite croft_monitoring_site;
