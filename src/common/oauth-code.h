/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the gateway and croft-machined both know of OAuth's authorization codes. */
#pragma once

#define CROFT_OAUTH_CODE_SECONDS 120
