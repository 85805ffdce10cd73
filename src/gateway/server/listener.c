/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/server/listener.h"

#include <errno.h>
#include <gio/gunixsocketaddress.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <malloc.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/paths.h"
#include "gateway/backend/backend.h"
#include "gateway/http/connection-table.h"
#include "gateway/server/access-log.h"
#include "gateway/server/auth.h"
#include "gateway/server/connection.h"

#define SPARE_THREADS 16
/* glibc would raise both its thresholds to the largest body, and keep that much in each arena. */
#define HEAP_SLACK (1024 * 1024)
/* It would also make eight arenas for each processor, and each keeps its own slack. */
#define ARENAS 2
#define TRIM_SECONDS 2
#define PAUSE_MS 5

/* Each is both the socket's name and its FileDescriptorName=. */
static const char *const endpoint_names[CROFT_N_HTTP_ENDPOINTS] = {
    [CROFT_HTTP_ENDPOINT_LOCAL] = "api",
    [CROFT_HTTP_ENDPOINT_EDGE] = "edge",
    [CROFT_HTTP_ENDPOINT_GUEST] = "guest",
};

struct CroftHttpListener {
    CroftBackend *backend;
    CroftConnectionTable *connections;
    CroftHttpEndpoint endpoint;
    GSocket *socket;
    GThreadPool *threads;
    guint watch; /* of the socket, or the end of a pause */
    guint trim;
};

static void serve(gpointer item, gpointer sites)
{
    g_autoptr(CroftHttpRequest) request = item;

    croft_http_connection_serve(sites, request);
    croft_access_log_write(request);
    if (request->after_reply != NULL) {
        croft_http_request_abort(request);
        request->after_reply(request);
    }
    croft_connection_table_remove(request);
}

/* Gives back what a burst of connections has left free in the middle of the heap. */
static gboolean on_trim(gpointer data)
{
    CroftHttpListener *listener = data;

    listener->trim = 0;
    malloc_trim(0);
    return G_SOURCE_REMOVE;
}

static void take_connection(CroftHttpListener *listener, int socket)
{
    g_autoptr(CroftHttpRequest) request = croft_http_request_new(
        listener->backend, listener->connections, listener->endpoint, socket);
    g_autoptr(GError) error = NULL;

    if (listener->trim == 0)
        listener->trim = g_timeout_add_seconds(TRIM_SECONDS, on_trim, listener);
    if (request == NULL)
        return;
    if (!croft_auth_admit(request, &error)) {
        croft_http_request_refuse(request, error, 0);
        croft_access_log_write(request);
    } else if (!g_thread_pool_push(listener->threads, g_steal_pointer(&request), &error)) {
        g_message("A request waits for a thread: %s", error->message);
    }
}

static gboolean listen_again(gpointer data);

/*
 * An unidentified connection is never refused, since the whole backlog may be one owner's. While
 * that group is full, new connections wait in the kernel's queue.
 */
static gboolean on_incoming(int fd, GIOCondition condition, gpointer data)
{
    CroftHttpListener *listener = data;

    if (!croft_auth_backlog_is_full(listener->connections)) {
        int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (socket >= 0)
            take_connection(listener, socket);
        if (socket >= 0 || errno == EAGAIN)
            return G_SOURCE_CONTINUE;
    }
    listener->watch = g_timeout_add(PAUSE_MS, listen_again, listener);
    return G_SOURCE_REMOVE;
}

static gboolean listen_again(gpointer data)
{
    CroftHttpListener *listener = data;

    listener->watch =
        g_unix_fd_add(g_socket_get_fd(listener->socket), G_IO_IN, on_incoming, listener);
    return G_SOURCE_REMOVE;
}

static GSocket *make_socket(CroftHttpEndpoint endpoint, GError **error)
{
    g_autofree char *path = croft_path(CROFT_RUN_DIR "/%s.sock", endpoint_names[endpoint]);
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(path);
    g_autoptr(GSocket) socket = g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error);

    if (socket == NULL || !g_socket_bind(socket, address, FALSE, error))
        return NULL;
    if (endpoint != CROFT_HTTP_ENDPOINT_LOCAL && chmod(path, S_IRUSR | S_IWUSR) < 0) {
        croft_fail_errno(error, _("Cannot close %s to others"), path);
        return NULL;
    }
    g_socket_set_listen_backlog(socket, SOMAXCONN);
    return g_socket_listen(socket, error) ? g_steal_pointer(&socket) : NULL;
}

static GSocket *open_endpoint(CroftHttpEndpoint endpoint, GError **error)
{
    g_auto(GStrv) names = NULL;
    int passed = sd_listen_fds_with_names(TRUE, &names), own = -1;

    if (passed <= 0)
        return make_socket(endpoint, error);
    for (int i = 0; i < passed; i++) {
        if (own < 0 && g_str_equal(names[i], endpoint_names[endpoint])) {
            own = SD_LISTEN_FDS_START + i;
        } else {
            g_message("The socket \"%s\" is left to another process", names[i]);
            close(SD_LISTEN_FDS_START + i);
        }
    }
    if (own >= 0)
        return g_socket_new_from_fd(own, error);
    croft_fail(error, CROFT_ERROR_INTERNAL, _("The socket needs FileDescriptorName=%s"),
               endpoint_names[endpoint]);
    return NULL;
}

CroftHttpListener *croft_http_listener_new(CroftBackend *backend, CroftConnectionTable *connections,
                                           const CroftSite *const *sites, const char *endpoint_name,
                                           GError **error)
{
    CroftHttpEndpoint endpoint = 0;

    while (endpoint < CROFT_N_HTTP_ENDPOINTS &&
           !g_str_equal(endpoint_name, endpoint_names[endpoint]))
        endpoint++;
    if (endpoint == CROFT_N_HTTP_ENDPOINTS) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The socket must be api, edge or guest"));
        return NULL;
    }

    GSocket *socket = open_endpoint(endpoint, error);
    if (socket == NULL)
        return NULL;

    CroftHttpListener *listener = g_new(CroftHttpListener, 1);
    mallopt(M_ARENA_MAX, ARENAS);
    mallopt(M_MMAP_THRESHOLD, HEAP_SLACK);
    mallopt(M_TRIM_THRESHOLD, HEAP_SLACK);
    g_thread_pool_set_max_unused_threads(SPARE_THREADS);
    *listener = (CroftHttpListener){backend, connections, endpoint, socket,
                                    g_thread_pool_new(serve, (gpointer)sites, -1, FALSE, NULL)};
    listen_again(listener);
    return listener;
}

void croft_http_listener_free(CroftHttpListener *listener)
{
    g_source_remove(listener->watch);
    while (g_main_context_iteration(NULL, FALSE))
        continue;
    g_clear_handle_id(&listener->trim, g_source_remove);
    croft_connection_table_close_all(listener->connections,
                                     CROFT_LISTENER_GRACE_SECONDS * G_TIME_SPAN_SECOND);
    croft_backend_cancel(listener->backend);
    g_thread_pool_free(listener->threads, FALSE, TRUE);
    g_object_unref(listener->socket);
    g_free(listener);
}
