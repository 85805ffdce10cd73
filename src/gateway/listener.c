/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/listener.h"

#include <glib/gi18n.h>

#include "gateway/connection.h"
#include "gateway/machined.h"

#define SPARE_THREADS 16

struct CroftListener {
    CroftMachined *machined;
    GSocketService *service;
    GThreadPool *threads;

    GMutex lock;
    GCond request_ended;
    GHashTable *open; /* from CroftRequest to the GSocketConnection that holds its socket */
};

static gboolean admit(CroftListener *listener, CroftRequest *request, GSocketConnection *connection,
                      GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listener->lock);
    GHashTableIter iter;
    gpointer other;
    guint of_user = 0;

    g_hash_table_iter_init(&iter, listener->open);
    while (g_hash_table_iter_next(&iter, &other, NULL))
        of_user += ((CroftRequest *)other)->peer.uid == request->peer.uid;
    if (of_user >= CROFT_LISTENER_USER_CONNECTIONS_MAX ||
        g_hash_table_size(listener->open) >= CROFT_LISTENER_CONNECTIONS_MAX)
        return croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                          _("Too many connections are open (a user may have %d, and all %d)"),
                          CROFT_LISTENER_USER_CONNECTIONS_MAX, CROFT_LISTENER_CONNECTIONS_MAX);
    g_hash_table_insert(listener->open, request, g_object_ref(connection));
    return TRUE;
}

static void serve(gpointer item, gpointer data)
{
    CroftListener *listener = data;
    g_autoptr(CroftRequest) request = item;

    croft_connection_serve(request);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listener->lock);
    g_hash_table_remove(listener->open, request);
    g_cond_signal(&listener->request_ended);
}

static gboolean on_incoming(GSocketService *service, GSocketConnection *connection, GObject *source,
                            CroftListener *listener)
{
    int socket = g_socket_get_fd(g_socket_connection_get_socket(connection));
    g_autoptr(GError) error = NULL;
    struct ucred peer;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return TRUE;

    g_autoptr(CroftRequest) request =
        croft_request_new_for_socket(listener->machined, socket, &peer);
    if (!admit(listener, request, connection, &error))
        croft_request_refuse(request, error, 0);
    else if (!g_thread_pool_push(listener->threads, g_steal_pointer(&request), &error))
        g_message("A request waits for a thread: %s", error->message);
    return TRUE;
}

CroftListener *croft_listener_new(GSocket *socket, CroftMachined *machined, GError **error)
{
    g_autoptr(CroftListener) listener = g_new0(CroftListener, 1);

    g_mutex_init(&listener->lock);
    g_cond_init(&listener->request_ended);
    g_thread_pool_set_max_unused_threads(SPARE_THREADS);
    listener->machined = machined;
    listener->open = g_hash_table_new_full(NULL, NULL, NULL, g_object_unref);
    listener->threads = g_thread_pool_new(serve, listener, -1, FALSE, NULL);
    listener->service = g_socket_service_new();
    g_signal_connect(listener->service, "incoming", G_CALLBACK(on_incoming), listener);
    if (!g_socket_listener_add_socket(G_SOCKET_LISTENER(listener->service), socket, NULL, error))
        return NULL;
    return g_steal_pointer(&listener);
}

static void cut(gpointer request, gpointer connection, gpointer unused)
{
    shutdown(((CroftRequest *)request)->socket, SHUT_RDWR);
}

static void end_requests(CroftListener *listener)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listener->lock);
    gint64 deadline = g_get_monotonic_time() + CROFT_LISTENER_GRACE_SECONDS * G_TIME_SPAN_SECOND;

    while (g_hash_table_size(listener->open) > 0 &&
           g_cond_wait_until(&listener->request_ended, &listener->lock, deadline))
        continue;
    g_hash_table_foreach(listener->open, cut, NULL);
    croft_machined_cancel(listener->machined);
}

void croft_listener_free(CroftListener *listener)
{
    g_socket_service_stop(listener->service);
    while (g_main_context_iteration(NULL, FALSE))
        continue;
    end_requests(listener);
    g_thread_pool_free(listener->threads, FALSE, TRUE);
    g_object_unref(listener->service);
    g_hash_table_unref(listener->open);
    g_mutex_clear(&listener->lock);
    g_cond_clear(&listener->request_ended);
    g_free(listener);
}
