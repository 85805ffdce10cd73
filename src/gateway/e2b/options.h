/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The options that each handler serves, so that one from a newer SDK is refused, not ignored. */
#pragma once

#include "gateway/e2b/call.h"

/* Fails with the name of a member of call->body, or of the query, that @handler does not know. */
CROFT_MUST_USE gboolean croft_e2b_check_options(CroftE2bCall *call, CroftE2bFunc handler,
                                                GError **error);
