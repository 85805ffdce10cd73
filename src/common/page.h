/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The pages that visitors of a hosted port get from Croft itself. */
#pragma once

#include <glib.h>

/* Tells Croft's own answers from an application's. Its value is a code of the error table. */
#define CROFT_PAGE_MARKER "X-Croft-Error"

typedef struct {
    guint status;
    const char *code;
    const char *title;
    const char *advice;
} CroftPage;

/* A whole HTTP/1.1 response. @with_body is FALSE for an answer to HEAD. */
char *croft_page_render(const CroftPage *page, gboolean with_body);

/* The same with @body, of the media type @type, in place of the page's text. */
char *croft_page_render_body(const CroftPage *page, const char *type, const char *body,
                             gboolean with_body);

const char *croft_status_phrase(guint status);
