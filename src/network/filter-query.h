/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What croft-filter asks about each request and TLS connection: "SOURCE TARGET PORT NAME". */
#pragma once

#include "common/network.h"

#define CROFT_FILTER_QUERY_BYTES_MAX 512

typedef struct {
    CroftRange source, target;
    guint16 port;
    char name[CROFT_DOMAIN_MAX + 1]; /* in lower case; empty if the guest gave no valid one */
} CroftFilterQuery;

/* NAME is a Host header or a TLS server name, as the guest wrote it. @line has no newline. */
CROFT_MUST_USE gboolean croft_filter_query_parse(const char *line, CroftFilterQuery *query);
