/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* E2B's network rules as Croft's egress, and back. A rule that cannot be enforced is an error. */
#pragma once

#include "common/members.h"

/* What E2B calls "unimplemented". */
#define CROFT_E2B_ERROR_UNSUPPORTED CROFT_ERROR_METHOD_NOT_ALLOWED

/* Returns FALSE. @instead says what to use in place of @what. */
gboolean croft_e2b_fail_unsupported(GError **error, const char *what, const char *instead);

/* The option "egress" for @network, which may be NULL. The reader holds it. */
GVariant *croft_e2b_rules_to_egress(CroftMembers *read, GVariant *network, gboolean internet,
                                    GError **error);

/* Adds allowOut and denyOut for a sandbox as Describe gives it. */
void croft_e2b_rules_describe(CroftMembers *read, GVariant *sandbox, GVariantDict *network);
