/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/listener.h"

#include <glib-unix.h>
#include <glib/gi18n.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "common/file.h"
#include "common/paths.h"

#define SPARE_THREADS 64
#define PAUSE_MS 50

struct CroftThreadedListener {
    CroftService *service;
    CroftServeFunc serve;
    gpointer data;
    int socket;
    guint source; /* waits for a connection, the end of a pause, or the end of the grace period */
    GThreadPool *threads;

    GMutex lock;
    GHashTable *open; /* of descriptors */
};

static void serve_one(gpointer item, gpointer data)
{
    CroftThreadedListener *listener = data;

    listener->serve(listener->data, GPOINTER_TO_INT(item));
    g_mutex_lock(&listener->lock);
    g_hash_table_remove(listener->open, item);
    g_mutex_unlock(&listener->lock);
    close(GPOINTER_TO_INT(item));
    croft_service_release(listener->service);
}

/* FALSE if there is no room for one. */
static gboolean accept_one(CroftThreadedListener *listener)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listener->lock);

    if (g_hash_table_size(listener->open) >= CROFT_LISTENER_CONNECTIONS_MAX)
        return FALSE;

    int socket = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0)
        return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
    g_hash_table_add(listener->open, GINT_TO_POINTER(socket));
    g_clear_pointer(&locker, g_mutex_locker_free);
    croft_service_hold(listener->service);
    g_thread_pool_push(listener->threads, GINT_TO_POINTER(socket), NULL);
    return TRUE;
}

static void watch(gpointer listener);

static gboolean on_connection(int fd, GIOCondition condition, gpointer data)
{
    CroftThreadedListener *listener = data;

    if (accept_one(listener))
        return G_SOURCE_CONTINUE;
    listener->source = g_timeout_add_once(PAUSE_MS, watch, listener);
    return G_SOURCE_REMOVE;
}

static void watch(gpointer data)
{
    CroftThreadedListener *listener = data;

    listener->source = g_unix_fd_add(listener->socket, G_IO_IN, on_connection, listener);
}

static void cut(gpointer socket, gpointer same, gpointer unused)
{
    shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
}

static void cut_all(gpointer data)
{
    CroftThreadedListener *listener = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listener->lock);

    g_hash_table_foreach(listener->open, cut, NULL);
    listener->source = 0;
}

/* New connections stay in the backlog, for the next instance. */
static void on_leaving(gpointer data)
{
    CroftThreadedListener *listener = data;

    g_source_remove(listener->source);
    listener->source = g_timeout_add_once(CROFT_LISTENER_GRACE_SECONDS * 1000, cut_all, listener);
}

static int open_socket(const char *name, GError **error)
{
    g_autofree char *path = croft_path(CROFT_RUN_DIR "/%s.sock", name);
    struct sockaddr_un address = {AF_UNIX};

    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + sd_listen_fds(FALSE); fd++) {
        if (sd_is_socket_unix(fd, SOCK_STREAM, 1, path, 0) > 0)
            return fd;
    }

    croft_autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return g_steal_fd(&fd);
    croft_fail_errno(error, _("Cannot listen on %s"), path);
    return -1;
}

CroftThreadedListener *croft_threaded_listener_new(CroftService *service, const char *name,
                                                   CroftServeFunc serve, gpointer data,
                                                   GError **error)
{
    croft_autofd int socket = open_socket(name, error);

    if (socket < 0 || !g_unix_set_fd_nonblocking(socket, TRUE, error))
        return NULL;

    CroftThreadedListener *listener = g_new(CroftThreadedListener, 1);
    *listener = (CroftThreadedListener){service, serve, data, g_steal_fd(&socket)};
    g_mutex_init(&listener->lock);
    g_thread_pool_set_max_unused_threads(SPARE_THREADS);
    listener->open = g_hash_table_new(NULL, NULL);
    listener->threads = g_thread_pool_new(serve_one, listener, -1, FALSE, NULL);
    croft_service_on_leaving(service, on_leaving, listener);
    watch(listener);
    return listener;
}

void croft_threaded_listener_free(CroftThreadedListener *listener)
{
    g_clear_handle_id(&listener->source, g_source_remove);
    g_thread_pool_free(listener->threads, FALSE, TRUE);
    g_hash_table_unref(listener->open);
    g_mutex_clear(&listener->lock);
    close(listener->socket);
    g_free(listener);
}
