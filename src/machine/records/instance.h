/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The one row that describes this installation. */
#pragma once

#include "machine/base/host.h"

typedef struct {
    const char *id;     /* marks its holds in the store */
    const char *secret; /* the key of its HMACs */
    gboolean drained;
} CroftInstance;

CroftInstance *croft_records_get_instance(CroftHost *host, GError **error);

CROFT_MUST_USE gboolean croft_records_set_drained(CroftHost *host, gboolean drained,
                                                  GError **error);

/*
 * Notes durably that the service is alive, if any usage, lease or time of deletion depends on it.
 */
CROFT_MUST_USE gboolean croft_records_note_alive(CroftHost *host, GError **error);

/* The last sign of life of an earlier croft-machined, or 0. */
gint64 croft_records_get_alive_at(CroftHost *host);

/* Makes every earlier lazy commit durable. */
CROFT_MUST_USE gboolean croft_records_flush(CroftHost *host, GError **error);
