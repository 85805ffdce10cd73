/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Unpacks a gzipped body as it arrives, in constant memory. */
#pragma once

#include "common/error.h"

typedef struct CroftInflater CroftInflater;
typedef gboolean (*CroftInflatedFunc)(gpointer context, const void *data, gsize size,
                                      GError **error);

CroftInflater *croft_inflater_new(CroftInflatedFunc take, gpointer context);
void croft_inflater_free(CroftInflater *inflater);

CROFT_MUST_USE gboolean croft_inflater_feed(CroftInflater *inflater, const guint8 *data, gsize size,
                                            GError **error);

/* Fails if the body was cut short. */
CROFT_MUST_USE gboolean croft_inflater_finish(const CroftInflater *inflater, GError **error);
