/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lines for the journal that a request's id finds. */
#pragma once

#include <glib.h>

/* Adds CROFT_SANDBOX, unless @sandbox is NULL, and the actor's CROFT_REQUEST_ID and CROFT_KEY. */
void croft_journal_log(const char *sandbox, const char *format, ...) G_GNUC_PRINTF(2, 3);
