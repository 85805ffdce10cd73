/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The web console, under /console/. */
#pragma once

#include "gateway/http/site.h"

extern const CroftSite croft_console_site;
