/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* E2B's two APIs: one manages sandboxes, and the other (envd) acts inside one. */
#pragma once

#include "gateway/http/site.h"

extern const CroftSite croft_e2b_control_site, croft_e2b_guest_site;
