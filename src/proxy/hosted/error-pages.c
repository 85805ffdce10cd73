/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/error-pages.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "common/page.h"

static guint status_for_e2b(guint status, CroftError code)
{
    if (code == CROFT_ERROR_UNAUTHORIZED)
        return 403;
    return code == CROFT_ERROR_NOT_FOUND || code == CROFT_ERROR_WRONG_STATE ? 502 : status;
}

/* Two messages are not translated: E2B's SDKs pick their error class by these words. */
static char *render_for_e2b(const CroftHostedRequest *request, const CroftPage *page,
                            CroftError code)
{
    g_autofree char *own = g_strconcat(page->title, ". ", page->advice, NULL);
    const char *message = own;

    if (code == CROFT_ERROR_NOT_FOUND || code == CROFT_ERROR_WRONG_STATE)
        message = "The sandbox was not found";
    else if (code == CROFT_ERROR_NOT_LISTENING)
        message = "The sandbox is running but port is not open";

    g_autofree char *json = croft_json_format(
        g_variant_new_parsed("{'sandboxId': <%s>, 'message': <%s>, 'port': <%u>, 'code': <%u>}",
                             request->subdomain, message, request->port, page->status));
    return croft_page_render_body(page, "application/json", json, !request->is_head);
}

static char *render(const CroftHostedRequest *request, guint status, CroftError code,
                    const char *title, const char *advice)
{
    gboolean is_e2b = request != NULL && request->has_e2b_name;
    CroftPage page = {is_e2b ? status_for_e2b(status, code) : status,
                      croft_error_lookup(code)->code, title, advice};

    if (is_e2b && !request->accepts_html)
        return render_for_e2b(request, &page, code);
    return croft_page_render(&page, request == NULL || !request->is_head);
}

char *croft_error_page_for_request(const CroftHostedRequest *request)
{
    if (request == NULL)
        return render(request, 400, CROFT_ERROR_INVALID_REQUEST, _("This request cannot be read"),
                      _("It is not valid HTTP, or its head is too large."));
    return render(
        request, 404, CROFT_ERROR_NOT_FOUND, _("Nothing is hosted here"),
        _("This is not the name of a hosted port. `croft host SANDBOX PORT` prints one."));
}

char *croft_error_page_for_access(const CroftHostedRequest *request, const GError *error)
{
    switch (error->code) {
    case CROFT_ERROR_UNAUTHORIZED:
        return render(request, 401, error->code, _("This address is private"),
                      request->cookie_refused
                          ? _("Its cookie does not count when a page of another origin makes the "
                              "request. Open it in a tab of its own, or send its token.")
                          : _("Open it by its full link, which has `?_token=` in it, or send the "
                              "token as `X-Croft-Token`. If a link has stopped working, ask its "
                              "owner for the new one."));
    case CROFT_ERROR_NOT_FOUND:
        return croft_error_page_for_request(request);
    case CROFT_ERROR_WRONG_STATE:
        return render(request, 503, error->code, _("This sandbox is not running"),
                      _("A request wakes only a sandbox that was idle or suspended. Its owner can "
                        "start it with `croft resume`."));
    case CROFT_ERROR_RATE_LIMITED:
    case CROFT_ERROR_LIMIT_REACHED:
    case CROFT_ERROR_BUDGET_EXHAUSTED:
        return render(request, 503, error->code, _("This sandbox has reached a limit"),
                      _("It has too many visitors, or its owner may not start it now. Try again "
                        "shortly; its owner can look at `croft limits`."));
    default:
        g_message("Cannot reach port %u of %s: %s", request->port, request->subdomain,
                  error->message);
        return render(request, 503, CROFT_ERROR_UNAVAILABLE, _("This sandbox cannot be reached"),
                      _("Its host may be down, cut off or full. Try again shortly. If it lasts, "
                        "the administrator can run `croftctl doctor`."));
    }
}

char *croft_error_page_for_relay(const CroftHostedRequest *request, const GError *error)
{
    g_autofree char *advice = NULL;

    switch (error->code) {
    case CROFT_ERROR_NOT_LISTENING:
        advice = g_strdup_printf(_("The sandbox is running, but nothing is listening on port %u. "
                                   "Start the server on `0.0.0.0`; for one that is bound to "
                                   "loopback, host the port with `--localhost`."),
                                 request->port);
        return render(request, 502, error->code, _("Nothing is listening"), advice);
    case CROFT_ERROR_INVALID_REQUEST:
        advice = g_strdup_printf(_("What came from port %u is not plain HTTP/1, or its head has "
                                   "more than 64 KiB. Croft adds the TLS."),
                                 request->port);
        return render(request, 502, CROFT_ERROR_INTERRUPTED, _("The answer cannot be read"),
                      advice);
    case CROFT_ERROR_UNAVAILABLE:
        advice = g_strdup_printf(_("Port %u is hosted as one that serves HTTPS, but its server "
                                   "does not speak TLS."),
                                 request->port);
        return render(request, 502, CROFT_ERROR_INTERRUPTED, _("The answer cannot be read"),
                      advice);
    default:
        advice = g_strdup_printf(_("The connection to port %u ended before an answer came. The "
                                   "server may have crashed, or the sandbox stopped."),
                                 request->port);
        return render(request, 502, CROFT_ERROR_INTERRUPTED, _("The answer was cut off"), advice);
    }
}
