/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lists of addresses and ports, as settings hold them: separated by spaces or commas. */
#pragma once

#include "common/range.h"

#define CROFT_DESTINATIONS_MAX 64

typedef struct {
    CroftRange range;
    guint16 port; /* 0 is all */
} CroftDestination;

typedef struct {
    guint count;
    CroftDestination list[CROFT_DESTINATIONS_MAX];
} CroftDestinations;

/* Each word is RANGE, IPV4-RANGE:PORT or [IPV6-RANGE]:PORT. */
CROFT_MUST_USE gboolean croft_destinations_parse(const char *text, CroftDestinations *result,
                                                 GError **error);

/* Each word is a range, without a port. */
CROFT_MUST_USE gboolean croft_destinations_parse_ranges(const char *text, CroftDestinations *result,
                                                        GError **error);

/* "off", or words ADDRESS:PORT. "localhost" and "*" each stand for an address of both families. */
CROFT_MUST_USE gboolean croft_destinations_parse_listeners(const char *text,
                                                           CroftDestinations *result,
                                                           GError **error);
