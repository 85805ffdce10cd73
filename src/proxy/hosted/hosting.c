/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/hosting.h"

#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/socket.h"
#include "proxy/access/semaphores.h"
#include "proxy/hosted/error-pages.h"
#include "proxy/hosted/fair-limit.h"
#include "proxy/hosted/relay.h"

#define SEND_MS 10000
#define DISCARD_SPAN (2 * G_TIME_SPAN_SECOND)

struct CroftHosting {
    CroftProxyAccess *access;
    CroftAppPool *pool;
    CroftSemaphores *semaphores;
    CroftFairLimit *owner_limit;
    int requests;
};

CroftHosting *croft_hosting_new(CroftProxyAccess *access, guint requests_max)
{
    CroftHosting hosting = {
        access,
        croft_app_pool_new(access),
        croft_semaphores_new(CROFT_HOSTING_REQUESTS_MAX, CROFT_HOSTING_WAITING_MAX,
                             CROFT_HOSTING_WAIT_SECONDS * G_TIME_SPAN_SECOND),
        croft_fair_limit_new(requests_max),
    };

    return g_memdup2(&hosting, sizeof hosting);
}

void croft_hosting_free(CroftHosting *hosting)
{
    croft_app_pool_free(hosting->pool);
    croft_semaphores_free(hosting->semaphores);
    croft_fair_limit_free(hosting->owner_limit);
    g_free(hosting);
}

GVariant *croft_hosting_describe(CroftHosting *hosting)
{
    return g_variant_new_parsed("({'visits': <%x>, 'kept': <%x>},)",
                                (gint64)g_atomic_int_get(&hosting->requests),
                                (gint64)croft_app_pool_count_idle(hosting->pool));
}

/* Authorizes the request, learns which candidates are the application's own, and finishes it. */
static GVariant *check(CroftHosting *hosting, CroftHostedRequest *request, CroftHead *head,
                       int socket, GError **error)
{
    GVariant *parameters = g_variant_new_parsed(
        "(%s, {'port': <%u>, 'tokens': <%^as>, 'candidates': <%^as>})", request->subdomain,
        request->port, request->tokens->pdata, request->candidates->pdata);
    GVariant *decision = croft_authorizer_call(hosting->access->authorizer, "CheckVisit",
                                               parameters, socket, NULL, error);
    g_autofree const char **unknown = NULL;

    if (decision != NULL) {
        g_variant_lookup(decision, "unknown", "^a&s", &unknown);
        croft_hosted_request_finish(request, head, unknown);
    }
    return decision;
}

/* Each of these returns Croft's own response, or NULL if the application's was relayed. */

static char *redirect_with_cookie(const CroftHostedRequest *request, GVariant *decision)
{
    g_autofree char *cookie = NULL;
    const char *token;

    if (g_variant_lookup(decision, "token", "&s", &token))
        cookie =
            g_strdup_printf("Set-Cookie: " CROFT_COOKIE_NAME "=%s; Path=/; Max-Age=%d; Secure; "
                            "HttpOnly; SameSite=Lax\r\n",
                            token, CROFT_HOSTING_COOKIE_DAYS * 24 * 60 * 60);
    return g_strdup_printf("HTTP/1.1 302 Found\r\nLocation: %s\r\n%sCache-Control: no-store\r\n"
                           "Content-Length: 0\r\n\r\n",
                           request->location, cookie != NULL ? cookie : "");
}

static char *forward(CroftHosting *hosting, CroftHostedRequest *request, CroftHead *head,
                     const GByteArray *early, int socket)
{
    for (gboolean may_reuse = TRUE;; may_reuse = FALSE) {
        g_autoptr(CroftHostedResponse) response = croft_hosted_response_new(request);
        g_autoptr(CroftAppConnection) connection =
            may_reuse ? croft_app_pool_take(hosting->pool, request, socket) : NULL;
        g_autoptr(GError) error = NULL;

        if (connection == NULL)
            connection = croft_app_pool_open(hosting->pool, request, socket, &error);
        if (connection == NULL)
            return croft_error_page_for_access(request, error);
        croft_hosted_request_set_host(request, head, connection->host_header);
        if (croft_relay(socket, early, connection, response, &error)) {
            if (response->state == CROFT_RESPONSE_COMPLETE)
                croft_app_pool_put(hosting->pool, request, g_steal_pointer(&connection),
                                   response->keeps_alive);
            return NULL;
        }
        if (response->state != CROFT_RESPONSE_HEAD ||
            poll(&(struct pollfd){socket, POLLRDHUP}, 1, 0) > 0)
            return NULL;
        /* The application may have closed an idle connection just as we reused it. */
        if (!connection->is_reused || response->has_begun)
            return croft_error_page_for_relay(request, error);
    }
}

static char *forward_within_limit(CroftHosting *hosting, CroftHostedRequest *request,
                                  CroftHead *head, const GByteArray *early, int socket)
{
    g_autoptr(GError) error = NULL;

    if (!croft_semaphores_acquire(hosting->semaphores, request->subdomain, socket, &error))
        return croft_error_page_for_access(request, error);

    char *page = forward(hosting, request, head, early, socket);
    croft_semaphores_release(hosting->semaphores, request->subdomain);
    return page;
}

static char *handle_request(CroftHosting *hosting, CroftHostedRequest *request, CroftHead *head,
                            const GByteArray *early, int socket)
{
    g_autoptr(GVariant) decision = NULL;
    g_autoptr(GError) error = NULL;

    if (request == NULL || request->port == 0)
        return croft_error_page_for_request(request);

    /* It is charged to its owner before it can wait for anything. */
    g_autofree char *known =
        croft_authorizer_cached_owner(hosting->access->authorizer, request->subdomain);
    const char *owner = known != NULL ? known : "";

    if (request->candidates->len == 0 && known != NULL)
        croft_hosted_request_finish(request, head, NULL);
    else if ((decision = check(hosting, request, head, socket, &error)) == NULL)
        return croft_error_page_for_access(request, error);
    else
        g_variant_lookup(decision, "owner", "&s", &owner);
    if (request->location != NULL)
        return redirect_with_cookie(request, decision);
    if (!croft_fair_limit_take(hosting->owner_limit, owner, &error))
        return croft_error_page_for_access(request, error);

    char *page = forward_within_limit(hosting, request, head, early, socket);
    croft_fair_limit_release(hosting->owner_limit, owner);
    return page;
}

/* Closing with an unread body would reset the connection, and the response could be lost. */
static void discard_the_rest(int socket)
{
    gint64 deadline = g_get_monotonic_time() + DISCARD_SPAN, left;
    char bytes[16 * 1024];

    shutdown(socket, SHUT_WR);
    while ((left = deadline - g_get_monotonic_time()) > 0 &&
           poll(&(struct pollfd){socket, POLLIN}, 1, (int)(left / 1000)) > 0 &&
           recv(socket, bytes, sizeof bytes, MSG_DONTWAIT) > 0)
        continue;
}

void croft_hosting_serve(gpointer data, int socket)
{
    CroftHosting *hosting = data;
    g_autoptr(GByteArray) early = g_byte_array_new();
    g_autoptr(CroftHead) head = croft_head_receive(
        socket, early, g_get_monotonic_time() + CROFT_HOSTING_HEAD_SECONDS * G_TIME_SPAN_SECOND);
    g_autoptr(CroftHostedRequest) request =
        head != NULL ? croft_hosted_request_from_head(head) : NULL;

    g_atomic_int_inc(&hosting->requests);
    g_autofree char *page = handle_request(hosting, request, head, early, socket);
    g_atomic_int_add(&hosting->requests, -1);

    if (page != NULL)
        croft_socket_send_all(socket, page, strlen(page), SEND_MS);
    if (request == NULL || !request->is_replayable)
        discard_the_rest(socket);
}
