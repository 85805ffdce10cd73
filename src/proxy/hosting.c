/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosting.h"

#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/socket.h"
#include "proxy/fair-limit.h"
#include "proxy/listener.h"
#include "proxy/refusal.h"
#include "proxy/relay.h"
#include "proxy/turns.h"

#define SEND_MS 10000
#define DISCARD_SPAN (2 * G_TIME_SPAN_SECOND)

struct CroftHosting {
    CroftProxy *proxy;
    CroftDials *dials;
    CroftTurns *turns;
    CroftFairLimit *places;
    int visits;
};

CroftHosting *croft_hosting_new(CroftProxy *proxy)
{
    CroftHosting hosting = {
        proxy,
        croft_dials_new(proxy),
        croft_turns_new(CROFT_HOSTING_VISITS_MAX, CROFT_HOSTING_WAITING_MAX,
                        CROFT_HOSTING_WAIT_SECONDS * G_TIME_SPAN_SECOND),
        croft_fair_limit_new(CROFT_LISTENER_CONNECTIONS_MAX),
    };

    return g_memdup2(&hosting, sizeof hosting);
}

void croft_hosting_free(CroftHosting *hosting)
{
    croft_dials_free(hosting->dials);
    croft_turns_free(hosting->turns);
    croft_fair_limit_free(hosting->places);
    g_free(hosting);
}

GVariant *croft_hosting_describe(CroftHosting *hosting)
{
    return g_variant_new_parsed("({'visits': <%x>, 'kept': <%x>},)",
                                (gint64)g_atomic_int_get(&hosting->visits),
                                (gint64)croft_dials_count_kept(hosting->dials));
}

/* Asks croft-machined which of the candidates are the application's, and finishes the request. */
static GVariant *check(CroftHosting *hosting, CroftRequest *request, CroftHead *head, int socket,
                       GError **error)
{
    GVariant *parameters = g_variant_new_parsed(
        "(%s, {'port': <%u>, 'tokens': <%^as>, 'candidates': <%^as>})", request->subdomain,
        request->port, request->tokens->pdata, request->candidates->pdata);
    GVariant *verdict = croft_machined_call(hosting->proxy->machined, "CheckVisit", parameters,
                                            socket, NULL, error);
    g_autofree const char **unknown = NULL;

    if (verdict != NULL) {
        g_variant_lookup(verdict, "unknown", "^a&s", &unknown);
        croft_request_finish(request, head, unknown);
    }
    return verdict;
}

/* Each of these returns Croft's own response, or NULL if the visitor has had the application's. */

static char *trade(const CroftRequest *request, GVariant *verdict)
{
    g_autofree char *cookie = NULL;
    const char *token;

    if (g_variant_lookup(verdict, "token", "&s", &token))
        cookie =
            g_strdup_printf("Set-Cookie: " CROFT_COOKIE_NAME "=%s; Path=/; Max-Age=%d; Secure; "
                            "HttpOnly; SameSite=Lax\r\n",
                            token, CROFT_HOSTING_COOKIE_DAYS * 24 * 60 * 60);
    return g_strdup_printf("HTTP/1.1 302 Found\r\nLocation: %s\r\n%sCache-Control: no-store\r\n"
                           "Content-Length: 0\r\n\r\n",
                           request->location, cookie != NULL ? cookie : "");
}

static char *pass_on(CroftHosting *hosting, const CroftRequest *request, const GByteArray *early,
                     int socket)
{
    for (gboolean may_reuse = TRUE;; may_reuse = FALSE) {
        g_autoptr(CroftAnswer) answer = croft_answer_new(request);
        g_autoptr(CroftDial) dial =
            may_reuse ? croft_dials_take(hosting->dials, request, socket) : NULL;
        g_autoptr(GError) error = NULL;

        if (dial == NULL)
            dial = croft_dials_open(hosting->dials, request, socket, &error);
        if (dial == NULL)
            return croft_refusal_of_visit(request, error);
        if (croft_relay(socket, early, dial, answer, &error)) {
            if (answer->state == CROFT_ANSWER_COMPLETE)
                croft_dials_keep(hosting->dials, request, g_steal_pointer(&dial),
                                 answer->keeps_alive);
            return NULL;
        }
        if (answer->state != CROFT_ANSWER_HEAD ||
            poll(&(struct pollfd){socket, POLLRDHUP}, 1, 0) > 0)
            return NULL;
        /* The application may have closed a kept connection just as we used it. */
        if (!dial->is_reused || answer->has_begun)
            return croft_refusal_of_answer(request, error);
    }
}

static char *pass_on_in_turn(CroftHosting *hosting, const CroftRequest *request,
                             const GByteArray *early, int socket)
{
    g_autoptr(GError) error = NULL;

    if (!croft_turns_begin(hosting->turns, request->subdomain, socket, &error))
        return croft_refusal_of_visit(request, error);

    char *response = pass_on(hosting, request, early, socket);
    croft_turns_end(hosting->turns, request->subdomain);
    return response;
}

static char *visit(CroftHosting *hosting, CroftRequest *request, CroftHead *head,
                   const GByteArray *early, int socket)
{
    g_autoptr(GVariant) verdict = NULL;
    g_autoptr(GError) error = NULL;

    if (request == NULL || request->port == 0)
        return croft_refusal_of_request(request);

    /* It is charged to its owner before it can wait for anything. */
    g_autofree char *known =
        croft_machined_recall_owner(hosting->proxy->machined, request->subdomain);
    const char *owner = known != NULL ? known : "";

    if (request->candidates->len == 0 && known != NULL)
        croft_request_finish(request, head, NULL);
    else if ((verdict = check(hosting, request, head, socket, &error)) == NULL)
        return croft_refusal_of_visit(request, error);
    else
        g_variant_lookup(verdict, "owner", "&s", &owner);
    if (request->location != NULL)
        return trade(request, verdict);
    if (!croft_fair_limit_take(hosting->places, owner, &error))
        return croft_refusal_of_visit(request, error);

    char *response = pass_on_in_turn(hosting, request, early, socket);
    croft_fair_limit_release(hosting->places, owner);
    return response;
}

/* Closing on a body that is unread would reset the connection, and might take the answer along. */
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
    g_autoptr(CroftRequest) request = head != NULL ? croft_request_from_head(head) : NULL;

    g_atomic_int_inc(&hosting->visits);
    g_autofree char *response = visit(hosting, request, head, early, socket);
    g_atomic_int_add(&hosting->visits, -1);

    if (response != NULL)
        croft_socket_send_all(socket, response, strlen(response), SEND_MS);
    if (request == NULL || !request->is_repeatable)
        discard_the_rest(socket);
}
