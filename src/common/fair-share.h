/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A total that named holders share. A holder gets more only while it has at most a set ratio of
 * what would be left, so several greedy holders still leave some for one that has nothing. The
 * caller does the locking.
 */
#pragma once

#include <glib.h>

typedef struct CroftFairShare CroftFairShare;

CroftFairShare *croft_fair_share_new(gint64 total, gint64 ratio);
void croft_fair_share_free(CroftFairShare *share);

/* Whether @holder may have @amount more. */
gboolean croft_fair_share_allows(const CroftFairShare *share, const char *holder, gint64 amount);

/* Takes from the total, whether or not that is allowed. A negative @change gives back. */
void croft_fair_share_add(CroftFairShare *share, const char *holder, gint64 change);
/* The same for a holder that has a limit of its own: it is counted, and the total is unchanged. */
void croft_fair_share_add_exempt(CroftFairShare *share, const char *holder, gint64 change);

gint64 croft_fair_share_held(const CroftFairShare *share, const char *holder);
gint64 croft_fair_share_left(const CroftFairShare *share);
