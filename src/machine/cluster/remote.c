/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/remote.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "machine/base/parallel.h"
#include "machine/cluster/clusterd.h"
#include "machine/cluster/envelope.h"
#include "machine/cluster/remote-server.h"
#include "machine/cluster/remote-table.h"

#define HOSTS_AT_ONCE 64

static GVariant *hold_arguments(GVariant *arguments)
{
    return g_variant_ref_sink(arguments != NULL ? arguments : g_variant_new("a{sv}", NULL));
}

static GVariant *call_here(CroftHost *host, const CroftRemoteRequest *request, GVariant *arguments,
                           GError **error)
{
    g_autoptr(GCancellable) never = g_cancellable_new();
    GCancellable *caller_left = croft_operation_get_caller_left();
    CroftRemoteCall call = {host,      croft_cluster_get_name(host),
                            arguments, caller_left != NULL ? caller_left : never,
                            -1,        -1};

    if (request->stream != NULL &&
        (call.stream = fcntl(*request->stream, F_DUPFD_CLOEXEC, 0)) < 0) {
        croft_fail_errno(error, "Cannot pass a stream on");
        return NULL;
    }

    GVariant *result = croft_remote_server_run(request->operation, &call, error);
    if (request->reply_stream != NULL)
        *request->reply_stream = call.reply_stream;
    else if (call.reply_stream >= 0)
        close(call.reply_stream);
    return result;
}

static GDBusMessage *new_message(const char *member)
{
    return g_dbus_message_new_method_call(NULL, "/", CROFT_ENVELOPE_INTERFACE, member);
}

static GDBusMessage *new_call(const char *operation, GVariant *arguments, const char *token,
                              GError **error)
{
    CroftEnvelope envelope = {(char *)operation, arguments, (char *)token, *croft_actor_get()};
    g_autoptr(GDBusMessage) message = new_message(CROFT_ENVELOPE_CALL);

    return croft_envelope_pack(&envelope, message, error) ? g_steal_pointer(&message) : NULL;
}

static void send_only(GDBusConnection *connection, GDBusMessage *message)
{
    g_dbus_message_set_flags(message, G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED);
    g_dbus_connection_send_message(connection, message, G_DBUS_SEND_MESSAGE_FLAGS_NONE, NULL, NULL);
}

typedef struct {
    CroftHost *host;
    const char *target;
    GDBusConnection *connection;
    guint32 serial;
    gint64 began;
    GTimeSpan timeout;
    GCancellable *cancellable;
    gboolean is_abandoned, is_done;
    GDBusMessage *reply;
    GError *given_up; /* why this host no longer waits */
} Pending;

static void on_reply(GObject *connection, GAsyncResult *result, gpointer data)
{
    Pending *pending = data;

    pending->reply = g_dbus_connection_send_message_with_reply_finish(G_DBUS_CONNECTION(connection),
                                                                      result, NULL);
    pending->is_done = TRUE;
}

static gboolean fail_silent(const char *target, GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("Host \"%s\" stopped answering during the call: see whether it took "
                        "effect, then retry"),
                      target);
}

static gboolean may_wait(const Pending *pending, GError **error)
{
    if (g_cancellable_set_error_if_cancelled(pending->host->exiting, error) ||
        !croft_operation_may_wait(pending->began, error))
        return FALSE;
    return ((pending->timeout < 0 || g_get_monotonic_time() - pending->began < pending->timeout) &&
            croft_remote_table_check_up(pending->host, pending->target, NULL)) ||
           fail_silent(pending->target, error);
}

/* A call whose caller has left is still waited for, since the other host finishes what it began. */
static gboolean on_poll(gpointer data)
{
    Pending *pending = data;

    if (pending->given_up == NULL && !may_wait(pending, &pending->given_up))
        g_cancellable_cancel(pending->cancellable);
    if (!pending->is_abandoned &&
        (pending->given_up != NULL || !croft_operation_check_caller(NULL))) {
        g_autoptr(GDBusMessage) message = new_message(CROFT_ENVELOPE_ABANDON);

        g_dbus_message_set_body(message, g_variant_new("(u)", pending->serial));
        send_only(pending->connection, message);
        pending->is_abandoned = TRUE;
    }
    return G_SOURCE_CONTINUE;
}

static GDBusMessage *exchange(Pending *pending, GDBusMessage *message, GError **error)
{
    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GSource) poll = g_timeout_source_new(CROFT_INTERRUPT_POLL / G_TIME_SPAN_MILLISECOND);
    g_autoptr(GCancellable) cancellable = pending->cancellable = g_cancellable_new();

    g_main_context_push_thread_default(context);
    g_source_set_callback(poll, on_poll, pending, NULL);
    g_source_attach(poll, context);
    g_dbus_connection_send_message_with_reply(pending->connection, message,
                                              G_DBUS_SEND_MESSAGE_FLAGS_NONE, G_MAXINT,
                                              &pending->serial, cancellable, on_reply, pending);
    while (!pending->is_done)
        g_main_context_iteration(context, TRUE);
    g_source_destroy(poll);
    g_main_context_pop_thread_default(context);

    if (pending->reply != NULL)
        g_clear_error(&pending->given_up);
    else if (pending->given_up != NULL)
        g_propagate_error(error, pending->given_up);
    else
        fail_silent(pending->target, error);
    return pending->reply;
}

static gboolean read_reply(GDBusMessage *reply, CroftEnvelope *envelope, GError **error)
{
    GError *failure = NULL;

    if (!g_dbus_message_to_gerror(reply, &failure))
        return croft_envelope_unpack(envelope, reply, error);
    croft_error_normalize(failure);
    g_propagate_error(error, failure);
    return FALSE;
}

GVariant *croft_remote_call(CroftHost *host, const char *target, const CroftRemoteRequest *request,
                            GError **error)
{
    g_autoptr(GVariant) arguments = hold_arguments(request->arguments);
    g_autofree char *token = NULL;

    if (request->reply_stream != NULL)
        *request->reply_stream = -1;
    if (g_str_equal(target, croft_cluster_get_name(host)))
        return call_here(host, request, arguments, error);

    g_autoptr(GDBusConnection) connection = croft_remote_table_connect(host, target, error);
    if (connection == NULL ||
        (request->stream != NULL &&
         (token = croft_clusterd_offer(host, target, *request->stream, error)) == NULL))
        return NULL;

    Pending pending = {host, target, connection, .began = g_get_monotonic_time(),
                       .timeout = request->timeout != 0 ? request->timeout : CROFT_REMOTE_TIMEOUT};
    g_autoptr(GDBusMessage) message = new_call(request->operation, arguments, token, error);
    g_autoptr(GDBusMessage) reply = message != NULL ? exchange(&pending, message, error) : NULL;
    g_auto(CroftEnvelope) response = {0};

    if (reply == NULL || !read_reply(reply, &response, error))
        return NULL;
    if (request->reply_stream != NULL && response.token != NULL &&
        (*request->reply_stream = croft_clusterd_claim(host, target, response.token, NULL)) < 0) {
        fail_silent(target, error);
        return NULL;
    }
    return g_steal_pointer(&response.body);
}

void croft_remote_answer_free(CroftRemoteAnswer *answer)
{
    g_free(answer->host);
    g_clear_pointer(&answer->result, g_variant_unref);
    g_clear_error(&answer->error);
    g_free(answer);
}

typedef struct {
    CroftHost *host;
    CroftRemoteRequest request;
    GPtrArray *answers;
} Broadcast;

static gboolean call_one(guint index, gpointer data, GError **error)
{
    const Broadcast *broadcast = data;
    CroftRemoteAnswer *answer = broadcast->answers->pdata[index];

    answer->result =
        croft_remote_call(broadcast->host, answer->host, &broadcast->request, &answer->error);
    return TRUE;
}

GPtrArray *croft_remote_call_all(CroftHost *host, const CroftRemoteRequest *request)
{
    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(host);
    g_autoptr(GVariant) arguments = hold_arguments(request->arguments);
    Broadcast broadcast = {
        host,
        {request->operation, arguments, request->timeout},
        g_ptr_array_new_with_free_func((GDestroyNotify)croft_remote_answer_free)};

    for (guint i = 0; i < hosts->len; i++) {
        CroftRemoteAnswer answer = {g_strdup(((CroftClusterHost *)hosts->pdata[i])->name)};

        g_ptr_array_add(broadcast.answers, g_memdup2(&answer, sizeof answer));
    }
    G_GNUC_UNUSED gboolean never_fails =
        croft_parallel(hosts->len, HOSTS_AT_ONCE, call_one, &broadcast, NULL);
    return broadcast.answers;
}

typedef struct {
    CroftHost *host;
    GPtrArray *hosts;
    GDBusMessage *message;
} Notice;

static gboolean notify_one(guint index, gpointer data, GError **error)
{
    const Notice *notice = data;
    const CroftClusterHost *member = notice->hosts->pdata[index];

    if (g_str_equal(member->name, croft_cluster_get_name(notice->host)))
        return TRUE;

    g_autoptr(GDBusConnection) connection =
        croft_remote_table_connect(notice->host, member->name, NULL);
    g_autoptr(GDBusMessage) copy = g_dbus_message_copy(notice->message, NULL);
    if (connection != NULL)
        send_only(connection, copy);
    return TRUE;
}

static gpointer run_notice(gpointer data)
{
    g_autofree Notice *notice = data;
    G_GNUC_UNUSED gboolean never_fails =
        croft_parallel(notice->hosts->len, HOSTS_AT_ONCE, notify_one, notice, NULL);

    g_ptr_array_unref(notice->hosts);
    g_object_unref(notice->message);
    croft_service_release(notice->host->service);
    return NULL;
}

void croft_remote_notify_all(CroftHost *host, const char *operation, GVariant *arguments)
{
    g_autoptr(GVariant) held = hold_arguments(arguments);
    GDBusMessage *message =
        croft_cluster_is_member(host) ? new_call(operation, held, NULL, NULL) : NULL;

    if (message == NULL)
        return;

    Notice notice = {host, croft_cluster_list_hosts(host), message};
    croft_service_hold(host->service);
    g_thread_unref(g_thread_new("notice", run_notice, g_memdup2(&notice, sizeof notice)));
}
