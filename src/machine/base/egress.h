/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What a sandbox may reach, in the text that the records hold. An egress is "open", "none", or
 * "allow" and its entries. Networks are their names. Words are sorted, with a space between them.
 */
#pragma once

#include "common/error.h"

#define CROFT_EGRESS_OPEN "open"
#define CROFT_EGRESS_NONE "none"

/* From an option: "open" or "none" as s, or the allowlist as as. */
char *croft_egress_from_option(GVariant *value, GError **error);
/* From a query: "open", "none", or entries with commas between them. */
char *croft_egress_from_commas(const char *text, GError **error);
/* From text that may not be ours. */
char *croft_egress_parse(const char *text, GError **error);

/* What both allow, as far as their entries are the same. The exceptions of both hold. */
char *croft_egress_intersect(const char *a, const char *b);

/* "open", "none" or "allow". */
const char *croft_egress_kind(const char *egress);
/* A floating as. */
GVariant *croft_egress_entries(const char *egress);

/* From an as, or NULL. Naming the default network is allowed, and does nothing, if @in_default. */
char *croft_networks_from_option(GVariant *names, gboolean in_default, GError **error);
/* A floating as. */
GVariant *croft_networks_list(const char *networks, gboolean with_default);
