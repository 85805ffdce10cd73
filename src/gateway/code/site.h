/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* E2B's code interpreter: what its SDKs ask of port 49999, translated for ours. */
#pragma once

#include "gateway/http/site.h"

extern const CroftSite croft_e2b_code_site;
