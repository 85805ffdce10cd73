/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Cuts one page out of a list that its source returns whole. A cursor holds the last row's sort
 * key, not its index, so rows added or removed between pages do not shift the others.
 */
#pragma once

#include "api/limits.h"
#include "gateway/http/request.h"

typedef struct CroftPager CroftPager;

/* Takes "limit", which is CROFT_PAGE_ROWS_MAX unless given. */
CROFT_MUST_USE gboolean croft_pager_take_limit(CroftHttpRequest *request, gint64 *limit,
                                               GError **error);

/* Takes "limit" and "cursor". */
CroftPager *croft_pager_new(CroftHttpRequest *request, GError **error);
void croft_pager_free(CroftPager *pager);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftPager, croft_pager_free)

/* Rows are ordered by the bytes of @sort_key. One that is not on this page costs no memory. */
CROFT_MUST_USE gboolean croft_pager_add(CroftPager *pager, const char *sort_key, GVariant *row,
                                        GError **error);

/* Answers {LIST: [...], "next": ...}, with the route's name for the list. */
void croft_pager_reply(CroftPager *pager, CroftHttpRequest *request);

/* The same for rows that were paged elsewhere. @rows may be floating, and @next NULL. */
void croft_pager_reply_rows(CroftHttpRequest *request, GVariant *rows, const char *next);
