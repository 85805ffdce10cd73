/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One page of a list that its source gives whole. A cursor holds the last row's place in the order,
 * not its number, so rows that come and go between pages move no other.
 */
#pragma once

#include "gateway/request.h"

#define CROFT_PAGE_ROWS_MAX 1000

typedef struct CroftPage CroftPage;

/* Takes "limit", which is CROFT_PAGE_ROWS_MAX unless given. */
CROFT_MUST_USE gboolean croft_page_take_limit(CroftRequest *request, gint64 *limit, GError **error);

/* Takes "limit" and "cursor". */
CroftPage *croft_page_new(CroftRequest *request, GError **error);
void croft_page_free(CroftPage *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftPage, croft_page_free)

/* Rows are in the order of @place's bytes. One that is not on this page costs no memory. */
CROFT_MUST_USE gboolean croft_page_offer(CroftPage *page, const char *place, GVariant *row,
                                         GError **error);

/* Answers {LIST: [...], "next": ...}, with the route's name for the list. */
void croft_page_reply(CroftPage *page, CroftRequest *request);

/* The same for rows that were paged elsewhere. @rows may be floating, and @next NULL. */
void croft_page_reply_rows(CroftRequest *request, GVariant *rows, const char *next);
