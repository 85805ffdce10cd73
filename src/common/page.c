/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/page.h"

#include <string.h>

#define RETRY_SECONDS "5"

#define STYLE                                                                                      \
    ":root{color-scheme:light dark}"                                                               \
    "body{font:1rem/1.55 system-ui,sans-serif;max-width:34rem;margin:18vh auto 0;"                 \
    "padding:0 1.5rem}"                                                                            \
    "h1{font-size:1.6rem;font-weight:600;line-height:1.25;margin:0 0 .75rem}"                      \
    "code{font:.9em ui-monospace,monospace;background:#8882;border-radius:.25em;"                  \
    "padding:.1em .35em;white-space:nowrap}"                                                       \
    ".end{margin-top:2rem;padding-top:.75rem;border-top:1px solid #8885;font-size:.85rem;"         \
    "opacity:.7}"

const char *croft_status_phrase(guint status)
{
    static const struct {
        guint status;
        const char *phrase;
    } phrases[] = {
        {400, "Bad Request"}, {401, "Unauthorized"},        {403, "Forbidden"},
        {404, "Not Found"},   {408, "Request Timeout"},     {426, "Upgrade Required"},
        {502, "Bad Gateway"}, {503, "Service Unavailable"}, {504, "Gateway Timeout"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(phrases); i++) {
        if (phrases[i].status == status)
            return phrases[i].phrase;
    }
    return "Internal Server Error";
}

/* What stands between backquotes is set as code. */
static char *mark_up(const char *text)
{
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    GString *marked = g_string_new(NULL);
    gboolean in_code = FALSE;

    for (const char *c = escaped; *c != '\0'; c++) {
        if (*c == '`') {
            g_string_append(marked, in_code ? "</code>" : "<code>");
            in_code = !in_code;
        } else {
            g_string_append_c(marked, *c);
        }
    }
    return g_string_free(marked, FALSE);
}

char *croft_page_render(const CroftPage *page, gboolean with_body)
{
    g_autofree char *title = mark_up(page->title);
    g_autofree char *advice = mark_up(page->advice);
    /* HTML lets the last end tags be left out, so the bytes end as the page does. */
    g_autofree char *body =
        g_strdup_printf("<!DOCTYPE html>\n<meta charset=\"utf-8\">\n"
                        "<meta name=\"viewport\" content=\"width=device-width\">\n"
                        "<title>%s</title>\n<style>%s</style>\n<h1>%s</h1>\n<p>%s</p>\n"
                        "<p class=\"end\">Croft · HTTP %u",
                        title, STYLE, title, advice, page->status);

    return croft_page_render_body(page, "text/html; charset=utf-8", body, with_body);
}

char *croft_page_render_body(const CroftPage *page, const char *type, const char *body,
                             gboolean with_body)
{
    return g_strdup_printf(
        "HTTP/1.1 %u %s\r\n" CROFT_PAGE_MARKER ": %s\r\n"
        "Content-Type: %s\r\nContent-Length: %zu\r\n"
        "Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'\r\n"
        "Referrer-Policy: no-referrer\r\nCache-Control: no-store\r\n%s\r\n%s",
        page->status, croft_status_phrase(page->status), page->code, type, strlen(body),
        page->status == 503 ? "Retry-After: " RETRY_SECONDS "\r\n" : "", with_body ? body : "");
}
