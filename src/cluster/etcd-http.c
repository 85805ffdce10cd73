/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/etcd-http.h"

#include <glib-unix.h>
#include <glib/gi18n.h>
#include <libsoup/soup.h>
#include <sys/socket.h>

#include "cluster/tcp.h"
#include "common/json.h"
#include "common/vardict.h"

#define TIMEOUT_SECONDS 5
#define IDLE_SESSIONS_MAX 16
/* With room to spare in a D-Bus reply. */
#define ANSWER_BYTES_MAX (16 << 20)

/* gRPC's codes. */
#define INVALID_ARGUMENT 3
#define NOT_FOUND 5
#define RESOURCE_EXHAUSTED 8
#define FAILED_PRECONDITION 9
#define OUT_OF_RANGE 11

typedef struct {
    CroftEtcd etcd;
    GStrv urls;
    GTlsCertificate *identity;
    GTlsDatabase *authority;

    GMutex lock; /* over the rest */
    guint current;
    /* A request has a session, and so a connection, to itself: libsoup's pool has had races. */
    GQueue sessions;
    GCancellable *watches;
} Client;

/* One request to one member. */
typedef struct {
    gboolean is_read;
    gboolean may_have_run;
    GCancellable *cancellable;
} Attempt;

static SoupSession *new_session(const Client *client, guint timeout)
{
    SoupSession *session = soup_session_new_with_options("timeout", timeout, "idle-timeout", 0,
                                                         "proxy-resolver", NULL, NULL);

    if (client->authority != NULL)
        soup_session_set_tls_database(session, client->authority);
    soup_session_remove_feature_by_type(session, SOUP_TYPE_CONTENT_DECODER);
    return session;
}

static void on_network_event(SoupMessage *message, GSocketClientEvent event, GIOStream *connection,
                             gpointer data)
{
    const Client *client = data;

    if (event == G_SOCKET_CLIENT_CONNECTED)
        croft_tcp_prepare(g_socket_connection_get_socket(G_SOCKET_CONNECTION(connection)));
    if (event != G_SOCKET_CLIENT_TLS_HANDSHAKING)
        return;
    /* HTTP/1, in which a request that was sent is told from one that was not. */
    g_tls_connection_set_advertised_protocols(G_TLS_CONNECTION(connection), NULL);
    if (client->identity != NULL)
        g_tls_connection_set_certificate(G_TLS_CONNECTION(connection), client->identity);
}

static SoupMessage *new_message(Client *client, guint member, const char *path, const char *json)
{
    g_autofree char *url = g_build_path("/", client->urls[member], "v3", path, NULL);
    g_autoptr(GBytes) body = g_bytes_new(json, strlen(json));
    SoupMessage *message = soup_message_new("POST", url);

    soup_message_set_request_body_from_bytes(message, "application/json", body);
    /* Or each POST would get a new connection. */
    soup_message_add_flags(message, SOUP_MESSAGE_IDEMPOTENT | SOUP_MESSAGE_NO_REDIRECT);
    /* Without it, a member that has no leader keeps a caller waiting, and a watch silent. */
    if (!strstr(json, "\"serializable\":true") && !g_str_equal(path, "maintenance/status") &&
        !g_str_equal(path, "cluster/member/list"))
        soup_message_headers_append(soup_message_get_request_headers(message),
                                    "Grpc-Metadata-hasleader", "true");
    g_signal_connect(message, "network-event", G_CALLBACK(on_network_event), client);
    return message;
}

/* libsoup repeats a request whose connection closed, but a change must not run twice. */
static void on_starting(SoupMessage *message, gpointer data)
{
    Attempt *attempt = data;

    if (attempt->may_have_run)
        g_cancellable_cancel(attempt->cancellable);
    attempt->may_have_run = !attempt->is_read;
}

static char *read_answer(SoupSession *session, SoupMessage *message, GCancellable *cancellable,
                         GError **error)
{
    g_autoptr(GInputStream) body = soup_session_send(session, message, cancellable, error);
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[16384];
    gssize size = -1;

    while (body != NULL && text->len <= ANSWER_BYTES_MAX &&
           (size = g_input_stream_read(body, buffer, sizeof buffer, cancellable, error)) > 0)
        g_string_append_len(text, buffer, size);
    if (size > 0)
        croft_fail(error, CROFT_ERROR_TOO_LARGE, "etcd's answer is too large");
    return size == 0 ? g_utf8_make_valid(text->str, (gssize)text->len) : NULL;
}

/* An error of our own domain is final. After any other, the next member is asked. */
static gboolean check_answer(SoupMessage *message, const char *text, Attempt *attempt,
                             GError **error)
{
    if (soup_message_get_status(message) == SOUP_STATUS_OK && !g_str_has_prefix(text, "{\"error\""))
        return TRUE;

    g_autoptr(GVariant) answer = croft_json_parse(text, strlen(text), G_MAXUINT, NULL);
    gboolean is_object = answer != NULL && g_variant_is_of_type(answer, G_VARIANT_TYPE_VARDICT);
    g_autoptr(GVariant) inner =
        is_object ? g_variant_lookup_value(answer, "error", G_VARIANT_TYPE_VARDICT) : NULL;
    const char *cause = is_object ? croft_vardict_text(inner ? inner : answer, "message") : NULL;

    if (cause == NULL)
        cause = soup_status_get_phrase(soup_message_get_status(message));
    switch (is_object ? croft_vardict_number(answer, "code") : 0) {
    case INVALID_ARGUMENT:
        return croft_fail(error,
                          strstr(cause, "too large") ? CROFT_ERROR_TOO_LARGE : CROFT_ERROR_INTERNAL,
                          "%s", cause);
    case NOT_FOUND:
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, "%s", cause);
    case FAILED_PRECONDITION:
        return croft_fail(error, CROFT_ERROR_WRONG_STATE, "%s", cause);
    case RESOURCE_EXHAUSTED:
    case OUT_OF_RANGE:
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE, "%s", cause);
    default:
        if (strstr(cause, "no leader") != NULL || strstr(cause, "for learner") != NULL)
            attempt->may_have_run = FALSE;
        g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_FAILED, cause);
        return FALSE;
    }
}

static SoupSession *take_session(Client *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    SoupSession *session = g_queue_pop_head(&client->sessions);

    return session != NULL ? session : new_session(client, TIMEOUT_SECONDS);
}

static char *ask_member(Client *client, guint member, const char *path, const char *json,
                        Attempt *attempt, GError **error)
{
    g_autoptr(SoupSession) session = take_session(client);
    g_autoptr(SoupMessage) message = new_message(client, member, path, json);
    g_autoptr(GCancellable) cancellable = attempt->cancellable = g_cancellable_new();

    g_signal_connect(message, "starting", G_CALLBACK(on_starting), attempt);

    g_autofree char *text = read_answer(session, message, cancellable, error);
    if (text == NULL)
        return NULL;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    if (client->sessions.length < IDLE_SESSIONS_MAX)
        g_queue_push_head(&client->sessions, g_steal_pointer(&session));
    return check_answer(message, text, attempt, error) ? g_steal_pointer(&text) : NULL;
}

void croft_etcd_http_end_watches(CroftEtcd *etcd)
{
    Client *client = (Client *)etcd;

    g_mutex_lock(&client->lock);
    g_autoptr(GCancellable) watches = client->watches;
    client->watches = g_cancellable_new();
    g_mutex_unlock(&client->lock);
    g_cancellable_cancel(watches);
}

/* A member that hangs may still hold its watches open. */
static void pass_over(Client *client, guint member)
{
    guint next = (member + 1) % g_strv_length(client->urls);

    if (g_atomic_int_compare_and_exchange(&client->current, member, next))
        croft_etcd_http_end_watches(&client->etcd);
}

static gboolean is_read(const char *path)
{
    static const char *const reads[] = {"kv/range",           "lease/keepalive",
                                        "lease/grant",        "cluster/member/list",
                                        "maintenance/status", NULL};

    /* A lease that nobody knows of runs out. */
    return g_strv_contains(reads, path);
}

static char *request(CroftEtcd *etcd, const char *path, const char *json, GError **error)
{
    Client *client = (Client *)etcd;
    guint count = g_strv_length(client->urls), first = g_atomic_int_get(&client->current);
    gint64 deadline = g_get_monotonic_time() + TIMEOUT_SECONDS * G_TIME_SPAN_SECOND;
    g_autoptr(GError) failure = NULL;
    Attempt attempt = {is_read(path)};

    for (guint i = 0; i < count && !attempt.may_have_run && g_get_monotonic_time() < deadline;
         i++) {
        guint member = (first + i) % count;

        g_clear_error(&failure);
        char *answer = ask_member(client, member, path, json, &attempt, &failure);
        if (answer != NULL)
            return answer;
        if (failure->domain == CROFT_ERROR) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        /* One that only lacks a leader still answers stale reads, and may be the only one to. */
        if (strstr(failure->message, "no leader") == NULL)
            pass_over(client, member);
    }

    const char *cause = failure != NULL ? failure->message : "";
    if (attempt.may_have_run)
        croft_fail(error, CROFT_ERROR_INTERRUPTED,
                   _("etcd did not confirm a change (%s): see whether it took effect, then retry"),
                   cause);
    else
        croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                   _("etcd has no quorum, or this host cannot reach it (%s): run croftctl doctor"),
                   cause);
    return NULL;
}

typedef struct {
    Client *client;
    SoupMessage *message;
    GSocket *socket;
    GCancellable *all, *cancellable;
    gboolean is_done;
} Watch;

static void on_spliced(GObject *stream, GAsyncResult *result, gpointer data)
{
    g_output_stream_splice_finish(G_OUTPUT_STREAM(stream), result, NULL);
    ((Watch *)data)->is_done = TRUE;
}

static void on_sent(GObject *session, GAsyncResult *result, gpointer data)
{
    Watch *watch = data;
    g_autoptr(GInputStream) body = soup_session_send_finish(SOUP_SESSION(session), result, NULL);

    watch->is_done = body == NULL;
    if (body == NULL)
        return;

    GSocketConnection *connection = g_socket_connection_factory_create_connection(watch->socket);
    g_object_set_data_full(session, "reader", connection, g_object_unref);
    g_output_stream_splice_async(g_io_stream_get_output_stream(G_IO_STREAM(connection)), body, 0,
                                 G_PRIORITY_DEFAULT, watch->cancellable, on_spliced, watch);
}

static gboolean on_watch_unwanted(GSocket *socket, GIOCondition condition, gpointer cancellable)
{
    g_cancellable_cancel(cancellable);
    return G_SOURCE_REMOVE;
}

static void hang_up(GCancellable *all, gpointer socket)
{
    shutdown(g_socket_get_fd(socket), SHUT_RDWR);
}

static gpointer run_watch(gpointer data)
{
    g_autofree Watch *watch = data;
    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GSource) unwanted = g_socket_create_source(watch->socket, G_IO_HUP, NULL);
    /* Not in the source: the thread that cancels would still use the context after its end. */
    gulong handler = g_cancellable_connect(watch->all, G_CALLBACK(hang_up), watch->socket, NULL);

    g_main_context_push_thread_default(context);
    g_source_set_callback(unwanted, G_SOURCE_FUNC(on_watch_unwanted), watch->cancellable, NULL);
    g_source_attach(unwanted, context);

    SoupSession *session = new_session(watch->client, 0);
    soup_session_send_async(session, watch->message, G_PRIORITY_DEFAULT, watch->cancellable,
                            on_sent, watch);
    while (!watch->is_done)
        g_main_context_iteration(context, TRUE);
    g_cancellable_disconnect(watch->all, handler);
    g_source_destroy(unwanted);
    g_socket_shutdown(watch->socket, TRUE, TRUE, NULL);
    soup_session_abort(session);
    while (g_main_context_iteration(context, FALSE))
        continue;
    g_object_unref(session);
    g_object_unref(watch->message);
    g_main_context_pop_thread_default(context);

    g_object_unref(watch->socket);
    g_object_unref(watch->all);
    g_object_unref(watch->cancellable);
    croft_etcd_http_unref(&watch->client->etcd);
    return NULL;
}

static int open_watch(CroftEtcd *etcd, const char *json, GError **error)
{
    Client *client = (Client *)etcd;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        croft_fail_errno(error, "Cannot make a socket");
        return -1;
    }

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    Watch watch = {
        .client = (Client *)croft_etcd_http_ref(etcd),
        .message = new_message(client, g_atomic_int_get(&client->current), "watch", json),
        .socket = g_socket_new_from_fd(ends[0], NULL),
        .all = g_object_ref(client->watches),
        .cancellable = g_cancellable_new(),
    };
    g_thread_unref(g_thread_new("watch", run_watch, g_memdup2(&watch, sizeof watch)));
    return ends[1];
}

static void client_clear(gpointer data)
{
    Client *client = data;

    g_queue_clear_full(&client->sessions, g_object_unref);
    g_clear_object(&client->identity);
    g_clear_object(&client->authority);
    g_object_unref(client->watches);
    g_strfreev(client->urls);
    g_mutex_clear(&client->lock);
}

static gboolean choose_first(Client *client, const char *address, GError **error)
{
    for (guint i = 0; client->urls[i] != NULL; i++) {
        g_autoptr(GUri) url = g_uri_parse(client->urls[i], G_URI_FLAGS_NONE, NULL);

        if (url == NULL || g_uri_get_host(url) == NULL || *g_uri_get_host(url) == '\0' ||
            !g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(url))) {
            g_autofree char *quoted = croft_quote(client->urls[i]);

            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("%s is not the URL of an etcd, such as https://192.0.2.1:2379"),
                              quoted);
        }
        if (g_strcmp0(g_uri_get_host(url), address) == 0)
            client->current = i;
    }
    return TRUE;
}

CroftEtcd *croft_etcd_http_new(const CroftMembership *membership, GError **error)
{
    Client *client = g_atomic_rc_box_new0(Client);
    g_autoptr(CroftEtcdHttp) etcd = &client->etcd;

    client->etcd = (CroftEtcd){request, open_watch};
    client->urls = g_strdupv(membership->etcd_urls);
    client->current = g_random_int_range(0, (gint32)MAX(g_strv_length(client->urls), 1));
    client->watches = g_cancellable_new();
    g_mutex_init(&client->lock);
    if (!choose_first(client, membership->address, error) ||
        (membership->etcd_identity != NULL && (client->identity = g_tls_certificate_new_from_file(
                                                   membership->etcd_identity, error)) == NULL) ||
        (membership->etcd_authority != NULL &&
         (client->authority = g_tls_file_database_new(membership->etcd_authority, error)) == NULL))
        return NULL;
    return g_steal_pointer(&etcd);
}

CroftEtcd *croft_etcd_http_ref(CroftEtcd *etcd)
{
    return g_atomic_rc_box_acquire(etcd);
}

void croft_etcd_http_unref(CroftEtcd *etcd)
{
    g_atomic_rc_box_release_full(etcd, client_clear);
}
