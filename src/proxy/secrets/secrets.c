/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/secrets/secrets.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>

#include "channel/host-service.h"
#include "common/json.h"
#include "common/notice.h"
#include "common/options.h"
#include "common/page.h"
#include "proxy/secrets/exchange.h"
#include "proxy/secrets/http-stream.h"
#include "proxy/secrets/mask.h"
#include "proxy/secrets/upstream.h"
#include "proxy/secrets/vault.h"

typedef struct {
    CroftProxyAccess *access;
    int socket;
    CroftExchange exchange;
    char *name;
    GVariant *grant;
    CroftAuthorization *authorization;
    CroftSecret *secret;
} Use;

static void use_clear(Use *use)
{
    g_clear_pointer(&use->authorization, croft_authorization_free);
    g_clear_pointer(&use->secret, croft_secret_free);
    g_clear_pointer(&use->grant, g_variant_unref);
    g_free(use->name);
    g_clear_pointer(&use->exchange.head, croft_head_free);
    g_byte_array_unref(use->exchange.unread);
    g_clear_object(&use->exchange.guest);
    g_object_unref(use->exchange.cancellable);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Use, use_clear)

/* A link writes the line at once, and before any byte of the guest's. */
static char *take_ticket(int socket)
{
    char line[sizeof CROFT_TICKET_PREFIX + CROFT_TICKET_MAX + 1] = "";
    const char *ticket = line + strlen(CROFT_TICKET_PREFIX);

    if (poll(&(struct pollfd){socket, POLLIN}, 1, CROFT_SECRETS_HEAD_SECONDS * 1000) <= 0 ||
        recv(socket, line, sizeof line - 1, MSG_PEEK) <= 0 ||
        !g_str_has_prefix(line, CROFT_TICKET_PREFIX))
        return NULL;

    gsize length = strspn(ticket, CROFT_TICKET_CHARACTERS);
    if (ticket[length] != '\n' || recv(socket, line, ticket + length + 1 - line, 0) <= 0)
        return NULL;
    return g_strndup(ticket, length);
}

static GIOStream *wrap(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    g_autoptr(GSocket) socket = copy >= 0 ? g_socket_new_from_fd(copy, NULL) : NULL;

    if (socket == NULL)
        return NULL;
    g_socket_set_timeout(socket, CROFT_SECRETS_GUEST_SILENCE_SECONDS);
    return G_IO_STREAM(g_socket_connection_factory_create_connection(socket));
}

static gboolean on_hang_up(int fd, GIOCondition condition, gpointer cancellable)
{
    g_cancellable_cancel(cancellable);
    return G_SOURCE_REMOVE;
}

/* A revocation shuts the guest's socket down, which must also end a wait for the upstream. */
static GSource *cancel_on_hang_up(int socket, GCancellable *cancellable)
{
    GSource *source = g_unix_fd_source_new(socket, G_IO_HUP);

    g_source_set_callback(source, G_SOURCE_FUNC(on_hang_up), g_object_ref(cancellable),
                          g_object_unref);
    g_source_attach(source, NULL);
    return source;
}

static gboolean obtain_secret(Use *use, const char *ticket, GError **error)
{
    g_autoptr(GVariant) parameters =
        g_variant_ref_sink(g_variant_new("(ssa{sv})", ticket, use->name, NULL));
    guint64 generation = croft_authorizations_generation(use->access->authorizations);
    const char *id = "";

    use->grant = croft_authorizer_call(use->access->authorizer, "CheckGrant", parameters,
                                       use->socket, NULL, error);
    if (use->grant == NULL)
        return FALSE;
    use->authorization = croft_authorization_new(use->access->authorizations, generation,
                                                 use->grant, "CheckGrant", parameters, use->socket);
    g_variant_lookup(use->grant, "secret", "&s", &id);
    use->secret = croft_vault_load(id, error);
    return use->secret != NULL;
}

static gboolean carry(Use *use, const char *ticket, GError **error)
{
    CroftExchange *exchange = &use->exchange;
    gint64 deadline = g_get_monotonic_time() + CROFT_SECRETS_HEAD_SECONDS * G_TIME_SPAN_SECOND;

    exchange->head = croft_head_receive(use->socket, exchange->unread, deadline);
    if (exchange->head == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Send a plain HTTP/1 request within %d seconds, with a head of at most "
                            "%d bytes"),
                          CROFT_SECRETS_HEAD_SECONDS, CROFT_HEAD_BYTES_MAX);
    use->name = croft_exchange_begin(exchange, error);
    if (use->name == NULL || !obtain_secret(use, ticket, error))
        return FALSE;

    g_autoptr(GIOStream) upstream =
        croft_upstream_connect(use->secret, exchange->cancellable, error);
    if (upstream == NULL)
        return FALSE;
    gboolean done = croft_exchange_run(exchange, use->secret, upstream, error);
    /* Sending TLS's close_notify could block on an upstream that reads nothing. */
    g_cancellable_cancel(exchange->cancellable);
    g_io_stream_close(upstream, exchange->cancellable, NULL);
    return done;
}

static void refuse(Use *use, const GError *error)
{
    const CroftErrorInfo *info = croft_error_info(error);
    const CroftHead *head = use->exchange.head;
    /* Codex tries a WebSocket first, and goes on with plain HTTP after this status alone. */
    guint status =
        head != NULL && croft_head_lists(head, "upgrade", "websocket") ? 426 : info->http_status;
    g_autofree char *body = croft_json_format(g_variant_new_parsed(
        "{'ok': <false>, 'status': <%u>, 'code': <%s>, 'message': <%s>, 'retryable': <%b>}", status,
        info->code, error->message, info->retryable));
    gboolean with_body = head == NULL || !g_str_equal(head->method, "HEAD");
    g_autofree char *reply = g_strdup_printf(
        "HTTP/1.1 %u %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
        "Connection: close\r\n" CROFT_PAGE_MARKER ": %s\r\n\r\n%s%s",
        status, croft_status_phrase(status), strlen(body) + 1, info->code, with_body ? body : "",
        with_body ? "\n" : "");

    use->exchange.status = status;
    croft_http_stream_write(use->exchange.guest, reply, strlen(reply), NULL, NULL);
}

/* Logs no header, query or body, since those may be private. */
static void record(const Use *use, GTimeSpan took, const GError *error)
{
    const CroftExchange *exchange = &use->exchange;
    const char *sandbox = "-";

    if (use->name == NULL)
        return;
    if (use->grant != NULL)
        g_variant_lookup(use->grant, "sandbox", "&s", &sandbox);

    gboolean revoked =
        use->authorization != NULL && croft_authorization_is_revoked(use->authorization);
    g_autofree char *name = g_strndup(use->name, CROFT_SECRETS_LOGGED_PATH_MAX);
    g_autofree char *message =
        g_strdup_printf("Secret %s for sandbox %s: %.16s %.*s: %u, %" G_GUINT64_FORMAT
                        " bytes sent, %" G_GUINT64_FORMAT " received, %" G_GINT64_FORMAT " ms%s%s",
                        name, sandbox, exchange->head->method,
                        (int)MIN(strcspn(exchange->rest, "?"), CROFT_SECRETS_LOGGED_PATH_MAX),
                        exchange->rest, exchange->status, exchange->sent, exchange->received,
                        took / G_TIME_SPAN_MILLISECOND, error != NULL ? ": " : "",
                        error == NULL ? ""
                        : revoked     ? "withdrawn"
                                      : error->message);
    if (use->secret != NULL) {
        g_autoptr(CroftMask) mask = croft_mask_new(use->secret->value);

        croft_mask_text(mask, message);
    }
    g_log_structured(G_LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, "MESSAGE_ID", CROFT_NOTICE_SECRET_USED,
                     "CROFT_SANDBOX", sandbox, "CROFT_SECRET", name, "MESSAGE", "%s", message);
}

void croft_secrets_serve(gpointer access, int socket)
{
    gint64 began = g_get_monotonic_time();
    g_autofree char *ticket = take_ticket(socket);
    g_auto(Use) use = {
        access, socket, {wrap(socket), g_cancellable_new(), .unread = g_byte_array_new()}};
    g_autoptr(GError) error = NULL;

    if (ticket == NULL || use.exchange.guest == NULL)
        return;

    g_autoptr(GSource) watch = cancel_on_hang_up(socket, use.exchange.cancellable);
    if (!carry(&use, ticket, &error) && use.exchange.status == 0)
        refuse(&use, error);
    g_source_destroy(watch);
    record(&use, g_get_monotonic_time() - began, error);
}

GVariant *croft_secrets_store(CroftCall *call, GError **error)
{
    const char *id, *upstream = "", *header = "", *prefix = "", *value = "";
    gboolean is_copy = FALSE;
    const CroftOption known[] = {
        {"copy", CROFT_OPTION_BOOLEAN, &is_copy}, {"upstream", CROFT_OPTION_STRING, &upstream},
        {"header", CROFT_OPTION_STRING, &header}, {"prefix", CROFT_OPTION_STRING, &prefix},
        {"value", CROFT_OPTION_STRING, &value},   {NULL},
    };
    g_autoptr(GVariant) options = NULL;

    g_variant_get(call->parameters, "(&s@a{sv})", &id, &options);
    if (!croft_options_parse(options, known, error))
        return NULL;

    g_autoptr(CroftSecret) secret = croft_secret_new(upstream, header, prefix, value, error);
    if (secret == NULL || (!is_copy && !croft_upstream_check(secret, error)) ||
        !croft_vault_store(id, secret, error))
        return NULL;
    return croft_call_reply_nothing();
}

GVariant *croft_secrets_read(CroftCall *call, GError **error)
{
    const char *id;

    g_variant_get(call->parameters, "(&s)", &id);

    g_autoptr(CroftSecret) secret = croft_vault_load(id, error);
    return secret != NULL ? g_variant_new_parsed("({'prefix': <%s>, 'value': <%s>},)",
                                                 secret->prefix, secret->value)
                          : NULL;
}

GVariant *croft_secrets_keep(CroftCall *call, GError **error)
{
    g_autofree const char **ids = NULL;

    g_variant_get(call->parameters, "(^a&s)", &ids);
    return croft_vault_keep(ids, error) ? croft_call_reply_nothing() : NULL;
}
