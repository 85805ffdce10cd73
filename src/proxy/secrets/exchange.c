/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/secrets/exchange.h"

#include <glib/gi18n.h>

#include "common/page.h"
#include "proxy/secrets/http-stream.h"
#include "proxy/secrets/mask.h"

/* These could reroute a request on the server, or fetch an echo of the key piece by piece. */
static const char *const unsafe_headers[] = {
    "forwarded",          "if-range",           "range",  "request-range",  "x-forwarded-host",
    "x-forwarded-prefix", "x-forwarded-server", "x-host", "x-original-url", "x-rewrite-url",
};

static gboolean is_made_of(const char *text, gboolean (*allowed)(char c))
{
    while (*text != '\0' && allowed(*text))
        text++;
    return *text == '\0';
}

static gboolean fits_method(char c)
{
    return g_ascii_isupper(c);
}

static gboolean fits_target(char c)
{
    return g_ascii_isgraph(c) && c != '#';
}

static gboolean check_request(CroftExchange *exchange, GError **error)
{
    const CroftHead *head = exchange->head;
    const char *method = head->method, *target = head->target;

    if (!is_made_of(method, fits_method) || target[0] != '/' || !is_made_of(target, fits_target) ||

        !croft_body_init(&exchange->body, head))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("This is not an HTTP/1 request for /NAME/PATH: use the secret's URL as "
                            "a base URL, not as a proxy"));
    if (g_str_equal(method, "TRACE") || g_str_equal(method, "TRACK") ||
        g_str_equal(method, "CONNECT") || croft_head_lists(head, "upgrade", "websocket"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A secret cannot be used with TRACE, CONNECT or a WebSocket"));
    if (croft_path_may_traverse(target, strcspn(target, "?")))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The path may not hold \"..\", however it is written"));
    return TRUE;
}

char *croft_exchange_begin(CroftExchange *exchange, GError **error)
{
    const char *name = exchange->head->target + 1;

    if (!check_request(exchange, error))
        return NULL;
    if (exchange->body.state == CROFT_BODY_UNTIL_CLOSE)
        exchange->body.state = CROFT_BODY_COMPLETE;
    exchange->rest = name + strcspn(name, "/?");
    return g_strndup(name, exchange->rest - name);
}

static void remove_reserved(CroftHead *head)
{
    for (guint i = head->headers->len; i > 0; i--) {
        const CroftHeader *header = head->headers->pdata[i - 1];

        if (croft_header_is_reserved(header->name))
            g_ptr_array_remove_index(head->headers, i - 1);
    }
}

static char *join_target(const char *base, const char *rest)
{
    gsize length = strlen(base);

    if (rest[0] != '/')
        return g_strconcat(length > 0 ? base : "/", rest, NULL);
    return g_strdup_printf("%.*s%s", (int)length - g_str_has_suffix(base, "/"), base, rest);
}

static CroftHead *make_request(const CroftExchange *exchange, const CroftSecret *secret)
{
    CroftHead *head = croft_head_new();
    g_autofree char *key = g_strconcat(secret->prefix, secret->value, NULL);
    g_autofree char *length = g_strdup_printf("%" G_GUINT64_FORMAT, exchange->body.length);

    head->method = g_strdup(exchange->head->method);
    head->target = join_target(secret->path, exchange->rest);
    head->is_http_1_1 = TRUE;
    for (guint i = 0; i < exchange->head->headers->len; i++) {
        const CroftHeader *header = exchange->head->headers->pdata[i];

        if (!croft_header_is_reserved(header->name))
            croft_head_add(head, header->name, header->value);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(unsafe_headers); i++)
        croft_head_remove(head, unsafe_headers[i]);
    croft_head_remove(head, secret->header);

    croft_head_add(head, "Host", secret->authority);
    croft_head_add(head, secret->header, key);
    /* The key could not be found in a reply that is compressed. */
    croft_head_add(head, "Accept-Encoding", "identity");
    croft_head_add(head, "Connection", "close");
    if (exchange->body.state == CROFT_BODY_CHUNKED)
        croft_head_add(head, "Transfer-Encoding", "chunked");
    else if (croft_head_get(exchange->head, "content-length") != NULL)
        croft_head_add(head, "Content-Length", length);
    return head;
}

/* Fails only for the guest's faults: an upstream that stops reading may still have responded. */
static gboolean send_request(CroftExchange *exchange, const CroftSecret *secret,
                             GIOStream *upstream, GError **error)
{
    static const char continue_line[] = "HTTP/1.1 100 Continue\r\n\r\n";
    CroftHttpReader guest = {exchange->guest, exchange->cancellable, exchange->unread,
                             &exchange->body};
    gboolean chunked = exchange->body.state == CROFT_BODY_CHUNKED;
    g_autoptr(CroftHead) head = make_request(exchange, secret);
    g_autoptr(GByteArray) piece = g_byte_array_new();
    gboolean is_writable =
        croft_http_stream_write_head(upstream, head, exchange->cancellable, NULL);

    if (croft_head_lists(exchange->head, "expect", "100-continue") &&
        !croft_http_stream_write(exchange->guest, continue_line, strlen(continue_line),
                                 exchange->cancellable, error))
        return FALSE;
    while (is_writable && exchange->body.state != CROFT_BODY_COMPLETE) {
        if (!croft_http_stream_read_body(&guest, piece, error))
            return FALSE;
        exchange->sent += piece->len;
        is_writable = croft_http_stream_write_body(upstream, piece, piece->len, chunked,
                                                   exchange->body.state == CROFT_BODY_COMPLETE,
                                                   exchange->cancellable, NULL);
    }
    return TRUE;
}

static gboolean is_encoded(const CroftHead *head)
{
    for (guint i = 0; i < head->headers->len; i++) {
        const CroftHeader *header = head->headers->pdata[i];

        if (croft_header_is(header, "content-encoding") && header->value[0] != '\0' &&
            g_ascii_strcasecmp(header->value, "identity") != 0)
            return TRUE;
    }
    return FALSE;
}

static void edit_reply(CroftHead *head, const CroftMask *mask, gboolean chunked)
{
    g_autofree char *length = g_strdup(croft_head_get(head, "content-length"));

    head->is_http_1_1 = TRUE;
    croft_mask_text(mask, head->reason);
    remove_reserved(head);
    croft_head_remove(head, "accept-ranges");
    croft_head_remove(head, "alt-svc");
    croft_head_remove(head, CROFT_PAGE_MARKER);
    for (guint i = 0; i < head->headers->len; i++) {
        CroftHeader *header = head->headers->pdata[i];

        croft_mask_text(mask, header->name);
        croft_mask_text(mask, header->value);
    }
    croft_head_add(head, "Connection", "close");
    if (chunked)
        croft_head_add(head, "Transfer-Encoding", "chunked");
    else if (length != NULL)
        croft_head_add(head, "Content-Length", length);
}

static gboolean relay_reply(CroftExchange *exchange, const CroftMask *mask, GIOStream *upstream,
                            GError **error)
{
    g_autoptr(GByteArray) unread = g_byte_array_new();
    g_autoptr(GByteArray) piece = g_byte_array_new();
    CroftBody body;
    CroftHttpReader reader = {upstream, exchange->cancellable, unread, &body};
    g_autoptr(CroftHead) head = croft_http_stream_read_response(&reader, error);

    if (head == NULL)
        return FALSE;
    if (g_str_equal(exchange->head->method, "HEAD") || croft_head_status_is_bodiless(head))
        body.state = CROFT_BODY_COMPLETE;
    if (body.state != CROFT_BODY_COMPLETE && is_encoded(head))
        return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                          _("it is compressed, against our wish, and so could hide the key"));

    /* Chunks let the guest tell a reply that was cut from one that is whole. */
    gboolean chunked = body.state != CROFT_BODY_COMPLETE && body.state != CROFT_BODY_COUNTED &&
                       exchange->head->is_http_1_1;
    edit_reply(head, mask, chunked);
    exchange->status = head->status;
    if (!croft_http_stream_write_head(exchange->guest, head, exchange->cancellable, error))
        return FALSE;
    while (body.state != CROFT_BODY_COMPLETE) {
        if (!croft_http_stream_read_body(&reader, piece, error))
            return FALSE;

        gboolean is_last = body.state == CROFT_BODY_COMPLETE;
        gsize safe = croft_mask_bytes(mask, piece->data, piece->len);
        gsize size = is_last ? piece->len : safe;
        if (!croft_http_stream_write_body(exchange->guest, piece, size, chunked, is_last,
                                          exchange->cancellable, error))
            return FALSE;
        exchange->received += size;
    }
    return TRUE;
}

gboolean croft_exchange_run(CroftExchange *exchange, const CroftSecret *secret, GIOStream *upstream,
                            GError **error)
{
    g_autoptr(CroftMask) mask = croft_mask_new(secret->value);
    g_autoptr(GError) failure = NULL;

    if (!send_request(exchange, secret, upstream, &failure))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Cannot read the request's body: %s"), failure->message);
    return relay_reply(exchange, mask, upstream, &failure) ||
           croft_fail(error, CROFT_ERROR_INTERRUPTED, _("Cannot pass on the reply of %s: %s"),
                      secret->authority, failure->message);
}
