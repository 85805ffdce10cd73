/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/remote-server.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "common/notice.h"
#include "common/options.h"
#include "machine/cluster/clusterd.h"
#include "machine/cluster/envelope.h"

struct CroftRemoteServer {
    CroftHost *host;
    CroftOperationFinder find;
    GThreadPool *workers;
    GPtrArray *origins; /* the main loop's alone */
    gint is_open;
};

/* One connection from another host. */
typedef struct {
    char *name;
    GDBusConnection *connection;
    guint filter;

    GMutex lock;               /* over the rest */
    CroftRemoteServer *server; /* NULL once the connection has ended */
    GHashTable *calls;         /* the GCancellable of each, by its serial number */
} Origin;

typedef struct {
    Origin *origin;
    GDBusMessage *message;
    GCancellable *caller_left;
} Work;

static void origin_clear(gpointer data)
{
    Origin *origin = data;

    g_object_unref(origin->connection);
    g_hash_table_unref(origin->calls);
    g_mutex_clear(&origin->lock);
    g_free(origin->name);
}

static void origin_unref(gpointer origin)
{
    g_atomic_rc_box_release_full(origin, origin_clear);
}

GVariant *croft_remote_server_run(const char *operation, CroftRemoteCall *call, GError **error)
{
    const CroftRemoteOperation *found =
        operation != NULL ? call->host->cluster->server->find(operation) : NULL;
    GVariant *result = NULL;

    if (found != NULL)
        result = found->handle(call, error);
    else
        croft_fail(error, CROFT_ERROR_METHOD_NOT_ALLOWED,
                   _("Host \"%s\" runs an older Croft, which cannot do this: upgrade it"),
                   croft_cluster_get_name(call->host));
    if (call->stream >= 0)
        close(call->stream);
    if (result == NULL && call->reply_stream >= 0) {
        close(call->reply_stream);
        call->reply_stream = -1;
    }
    return result != NULL ? g_variant_take_ref(result) : NULL;
}

static gboolean check_open(CroftRemoteServer *server, GError **error)
{
    return (g_atomic_int_get(&server->is_open) &&
            !g_cancellable_is_cancelled(server->host->exiting)) ||
           croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("Host \"%s\" is starting or stopping: try again"),
                      croft_cluster_get_name(server->host));
}

static gboolean answer(CroftHost *host, const Work *work, GDBusMessage *reply, GError **error)
{
    g_auto(CroftEnvelope) request = {0}, response = {0};
    CroftRemoteCall call = {host, work->origin->name, NULL, work->caller_left, -1, -1};

    if (!check_open(host->cluster->server, error) ||
        !croft_envelope_unpack(&request, work->message, error) ||
        (request.token != NULL &&
         (call.stream = croft_clusterd_claim(host, call.origin, request.token, error)) < 0))
        return FALSE;
    call.arguments = request.body;
    croft_actor_set(&request.actor);
    if ((response.body = croft_remote_server_run(request.operation, &call, error)) == NULL)
        return FALSE;
    if (call.reply_stream >= 0) {
        response.token = croft_clusterd_offer(host, call.origin, call.reply_stream, NULL);
        close(call.reply_stream);
        if (response.token == NULL)
            return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                              _("The stream was lost between two hosts"));
    }
    return croft_envelope_pack(&response, reply, error);
}

static GDBusMessage *new_error(CroftHost *host, GDBusMessage *call, GError *failure)
{
    if (croft_error_is_exiting(failure))
        return g_dbus_message_new_method_error(
            call, croft_error_lookup(CROFT_ERROR_INTERRUPTED)->bus_name,
            _("croft-machined on host \"%s\" was stopped during the call"),
            croft_cluster_get_name(host));
    if (croft_error_is_interruption(failure)) {
        failure->domain = CROFT_ERROR;
        failure->code = CROFT_ERROR_INTERRUPTED;
    }
    croft_error_normalize(failure);
    if (failure->code == CROFT_ERROR_INTERNAL)
        croft_notice(CROFT_NOTICE_INTERNAL_ERROR, "Another host's call failed: %s",
                     failure->message);
    return g_dbus_message_new_method_error_literal(call, croft_error_info(failure)->bus_name,
                                                   failure->message);
}

static void send_reply(Origin *origin, GDBusMessage *call, GDBusMessage *reply)
{
    if (!(g_dbus_message_get_flags(call) & G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED))
        g_dbus_connection_send_message(origin->connection, reply, G_DBUS_SEND_MESSAGE_FLAGS_NONE,
                                       NULL, NULL);
    g_object_unref(reply);
}

static gpointer serial_of(GDBusMessage *message)
{
    return GUINT_TO_POINTER(g_dbus_message_get_serial(message));
}

static void run_work(gpointer item, gpointer data)
{
    g_autofree Work *work = item;
    CroftHost *host = data;
    g_autoptr(CroftOperation) operation = croft_operation_new(work->caller_left);
    g_autoptr(GDBusMessage) reply = g_dbus_message_new_method_reply(work->message);
    g_autoptr(GError) failure = NULL;

    croft_operation_set(operation);
    gboolean done = answer(host, work, reply, &failure);
    croft_operation_set(NULL);
    send_reply(work->origin, work->message,
               done ? g_steal_pointer(&reply) : new_error(host, work->message, failure));
    croft_options_release();

    g_mutex_lock(&work->origin->lock);
    g_hash_table_remove(work->origin->calls, serial_of(work->message));
    g_mutex_unlock(&work->origin->lock);
    g_object_unref(work->message);
    origin_unref(work->origin);
    croft_service_release(host->service);
}

static void take_call(Origin *origin, GDBusMessage *message)
{
    if (g_hash_table_size(origin->calls) >= CROFT_REMOTE_CALLS_MAX ||
        g_hash_table_contains(origin->calls, serial_of(message))) {
        send_reply(origin, message,
                   g_dbus_message_new_method_error_literal(
                       message, croft_error_lookup(CROFT_ERROR_RATE_LIMITED)->bus_name,
                       _("Too many calls are under way: try again when some have finished")));
        return;
    }

    Work work = {g_atomic_rc_box_acquire(origin), g_object_ref(message), g_cancellable_new()};
    g_hash_table_insert(origin->calls, serial_of(message), work.caller_left);
    croft_service_hold(origin->server->host->service);
    g_thread_pool_push(origin->server->workers, g_memdup2(&work, sizeof work), NULL);
}

/* On GDBus's own thread, which saves the way through the main loop. */
static GDBusMessage *on_message(GDBusConnection *connection, GDBusMessage *message,
                                gboolean is_incoming, gpointer data)
{
    if (!is_incoming ||
        g_strcmp0(g_dbus_message_get_interface(message), CROFT_ENVELOPE_INTERFACE) != 0)
        return message;

    Origin *origin = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&origin->lock);
    const char *member = g_dbus_message_get_member(message);
    GVariant *body = g_dbus_message_get_body(message);

    if (origin->server != NULL && g_strcmp0(member, CROFT_ENVELOPE_CALL) == 0) {
        take_call(origin, message);
    } else if (body != NULL && g_variant_is_of_type(body, G_VARIANT_TYPE("(u)"))) {
        guint32 serial;

        g_variant_get(body, "(u)", &serial);
        g_cancellable_cancel(g_hash_table_lookup(origin->calls, GUINT_TO_POINTER(serial)));
    }
    g_object_unref(message);
    return NULL;
}

static void cancel_call(gpointer serial, gpointer caller_left, gpointer unused)
{
    g_cancellable_cancel(caller_left);
}

static void end_origin(gpointer data)
{
    Origin *origin = data;

    g_mutex_lock(&origin->lock);
    origin->server = NULL;
    g_hash_table_foreach(origin->calls, cancel_call, NULL);
    g_mutex_unlock(&origin->lock);
    g_signal_handlers_disconnect_by_data(origin->connection, origin);
    g_dbus_connection_remove_filter(origin->connection, origin->filter);
    origin_unref(origin);
}

static void on_closed(GDBusConnection *connection, gboolean vanished, GError *error, gpointer data)
{
    Origin *origin = data;

    g_ptr_array_remove_fast(origin->server->origins, origin);
}

gboolean croft_remote_server_accept(CroftHost *host, const char *name, int socket, GError **error)
{
    CroftRemoteServer *server = host->cluster->server;
    GDBusConnection *connection = croft_envelope_connect(socket, error);

    if (connection == NULL)
        return FALSE;

    Origin *origin = g_atomic_rc_box_new0(Origin);
    origin->name = g_strdup(name);
    origin->connection = connection;
    origin->server = server;
    origin->calls = g_hash_table_new_full(NULL, NULL, NULL, g_object_unref);
    g_mutex_init(&origin->lock);
    origin->filter = g_dbus_connection_add_filter(connection, on_message,
                                                  g_atomic_rc_box_acquire(origin), origin_unref);
    g_signal_connect(connection, "closed", G_CALLBACK(on_closed), origin);
    g_ptr_array_add(server->origins, origin);
    g_dbus_connection_start_message_processing(connection);
    return TRUE;
}

void croft_remote_server_set_open(CroftHost *host, gboolean is_open)
{
    g_atomic_int_set(&host->cluster->server->is_open, is_open);
}

CroftRemoteServer *croft_remote_server_new(CroftHost *host, CroftOperationFinder find)
{
    CroftRemoteServer server = {host, find, g_thread_pool_new(run_work, host, -1, FALSE, NULL),
                                g_ptr_array_new_with_free_func(end_origin)};

    return g_memdup2(&server, sizeof server);
}

void croft_remote_server_free(CroftRemoteServer *server)
{
    g_ptr_array_unref(server->origins);
    g_thread_pool_free(server->workers, FALSE, TRUE);
    g_free(server);
}
