/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Journal entries that can be searched by sandbox, key and request id. */
#pragma once

#include <glib.h>

/* Adds CROFT_SANDBOX, unless @sandbox is NULL, and the actor's CROFT_REQUEST_ID and CROFT_KEY. */
#define croft_journal_log(sandbox, ...) croft_journal_notice(NULL, sandbox, __VA_ARGS__)

/* The same with an @id from common/notice.h. */
void croft_journal_notice(const char *id, const char *sandbox, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
