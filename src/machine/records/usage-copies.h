/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Copies of other hosts' spans: see cluster/usage-copies.h. Between hosts, spans are a JSON array
 * of arrays, to whose end alone a release may add.
 */
#pragma once

#include "machine/base/host.h"

typedef struct {
    const char *origin; /* the id of the instance that wrote the spans */
    const char *source; /* the host that it is taken from; empty once that no longer has it */
    gint64 as_of;       /* it has all up to this time; 0 while it is first being made */
} CroftUsageCopy;

/* What a copy lacks. */
typedef struct {
    gint64 after;     /* the highest id that it has */
    const char *open; /* a JSON array of the ids that it has without an end */
} CroftSpanPosition;

typedef struct {
    const char *spans;
    gint64 last;      /* the highest id that the source has */
    gboolean is_last; /* no more spans follow */
} CroftSpanPage;

GPtrArray *croft_records_list_usage_copies(CroftHost *host, GError **error);

CroftSpanPosition *croft_records_get_span_position(CroftHost *host, const char *origin,
                                                   GError **error);

/* From the copy of @origin or, for NULL, from this host's own. */
CroftSpanPage *croft_records_pack_spans(CroftHost *host, const char *origin,
                                        const CroftSpanPosition *position, GError **error);

/* @copy's time counts only with the last page. */
CROFT_MUST_USE gboolean croft_records_add_spans(CroftHost *host, const CroftUsageCopy *copy,
                                                const CroftSpanPage *page, GError **error);

CROFT_MUST_USE gboolean croft_records_clear_copy_source(CroftHost *host, const char *origin,
                                                        GError **error);
/* NULL deletes all. */
CROFT_MUST_USE gboolean croft_records_delete_usage_copy(CroftHost *host, const char *origin,
                                                        GError **error);
/* Deletes some of what ended before the time @oldest. */
CROFT_MUST_USE gboolean croft_records_prune_usage_copies(CroftHost *host, gint64 oldest,
                                                         GError **error);
