/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The records of croft-machined, in /var/lib/croft/records/machine.db. This folder has all its SQL.
 *
 * Unless its header says otherwise, a struct that is returned is one block for g_free(), an array
 * frees its elements, and a NULL column reads as NULL or 0. A function that gets one record fails
 * with NOT_FOUND if there is none.
 */
#pragma once

#include "machine/base/host.h"

CroftDatabase *croft_records_open(GError **error);

/* What @func changes on this thread takes effect together, and only if it returns TRUE. */
CROFT_MUST_USE gboolean croft_records_transact(CroftHost *host, CroftCommit commit,
                                               CroftTransactionFunc func, gpointer data,
                                               GError **error);

/* Gives a NOT_FOUND in @error this message, and leaves any other error as it is. */
void croft_error_reword_missing(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
