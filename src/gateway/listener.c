/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/listener.h"

#include <errno.h>
#include <gio/gunixsocketaddress.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <malloc.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/paths.h"
#include "gateway/caller.h"
#include "gateway/connection.h"
#include "gateway/journal.h"
#include "gateway/ledger.h"
#include "gateway/machined.h"

#define SPARE_THREADS 16
/* glibc would raise both its thresholds to the largest body, and keep that much in each arena. */
#define HEAP_SLACK (1024 * 1024)
/* It would also make eight arenas for each processor, and each keeps its own slack. */
#define ARENAS 2
#define TRIM_SECONDS 2
#define PAUSE_MS 5

/* Each is both the socket's name and its FileDescriptorName=. */
static const char *const door_names[CROFT_N_DOORS] = {
    [CROFT_DOOR_LOCAL] = "api",
    [CROFT_DOOR_EDGE] = "edge",
    [CROFT_DOOR_GUEST] = "guest",
};

struct CroftListener {
    CroftMachined *machined;
    CroftLedger *ledger;
    CroftDoor door;
    GSocket *socket;
    GThreadPool *threads;
    guint watch; /* of the socket, or the end of a pause */
    guint trim;
};

static void serve(gpointer item, gpointer unused)
{
    g_autoptr(CroftRequest) request = item;

    croft_connection_serve(request);
    croft_journal_request(request);
    if (request->epilogue != NULL) {
        croft_request_cut(request);
        request->epilogue(request);
    }
    croft_ledger_remove(request);
}

/* Gives back what a burst of connections has left free in the middle of the heap. */
static gboolean on_trim(gpointer data)
{
    CroftListener *listener = data;

    listener->trim = 0;
    malloc_trim(0);
    return G_SOURCE_REMOVE;
}

static void take_connection(CroftListener *listener, int socket)
{
    g_autoptr(CroftRequest) request = croft_request_new_for_connection(
        listener->machined, listener->ledger, listener->door, socket);
    g_autoptr(GError) error = NULL;

    if (listener->trim == 0)
        listener->trim = g_timeout_add_seconds(TRIM_SECONDS, on_trim, listener);
    if (request == NULL)
        return;
    if (!croft_caller_admit(request, &error)) {
        croft_request_refuse(request, error, 0);
        croft_journal_request(request);
    } else if (!g_thread_pool_push(listener->threads, g_steal_pointer(&request), &error)) {
        g_message("A request waits for a thread: %s", error->message);
    }
}

static gboolean listen_again(gpointer data);

/*
 * Nobody is refused before we know who they are, since a crowd at the door may be all one owner's.
 * While it is full, the others wait in the kernel's queue.
 */
static gboolean on_incoming(int fd, GIOCondition condition, gpointer data)
{
    CroftListener *listener = data;

    if (!croft_caller_door_is_full(listener->ledger)) {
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
    CroftListener *listener = data;

    listener->watch =
        g_unix_fd_add(g_socket_get_fd(listener->socket), G_IO_IN, on_incoming, listener);
    return G_SOURCE_REMOVE;
}

static GSocket *make_socket(CroftDoor door, GError **error)
{
    g_autofree char *path = croft_path(CROFT_RUN_DIR "/%s.sock", door_names[door]);
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(path);
    g_autoptr(GSocket) socket = g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error);

    if (socket == NULL || !g_socket_bind(socket, address, FALSE, error))
        return NULL;
    if (door != CROFT_DOOR_LOCAL && chmod(path, S_IRUSR | S_IWUSR) < 0) {
        croft_fail_errno(error, _("Cannot close %s to others"), path);
        return NULL;
    }
    g_socket_set_listen_backlog(socket, SOMAXCONN);
    return g_socket_listen(socket, error) ? g_steal_pointer(&socket) : NULL;
}

static GSocket *open_door(CroftDoor door, GError **error)
{
    g_auto(GStrv) names = NULL;
    int passed = sd_listen_fds_with_names(TRUE, &names), own = -1;

    if (passed <= 0)
        return make_socket(door, error);
    for (int i = 0; i < passed; i++) {
        if (own < 0 && g_str_equal(names[i], door_names[door])) {
            own = SD_LISTEN_FDS_START + i;
        } else {
            g_message("The socket \"%s\" is left to another process", names[i]);
            close(SD_LISTEN_FDS_START + i);
        }
    }
    if (own >= 0)
        return g_socket_new_from_fd(own, error);
    croft_fail(error, CROFT_ERROR_INTERNAL, _("The socket needs FileDescriptorName=%s"),
               door_names[door]);
    return NULL;
}

CroftListener *croft_listener_new(CroftMachined *machined, CroftLedger *ledger,
                                  const char *door_name, GError **error)
{
    CroftDoor door = 0;

    while (door < CROFT_N_DOORS && !g_str_equal(door_name, door_names[door]))
        door++;
    if (door == CROFT_N_DOORS) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The socket must be api, edge or guest"));
        return NULL;
    }

    GSocket *socket = open_door(door, error);
    if (socket == NULL)
        return NULL;

    CroftListener *listener = g_new(CroftListener, 1);
    mallopt(M_ARENA_MAX, ARENAS);
    mallopt(M_MMAP_THRESHOLD, HEAP_SLACK);
    mallopt(M_TRIM_THRESHOLD, HEAP_SLACK);
    g_thread_pool_set_max_unused_threads(SPARE_THREADS);
    *listener = (CroftListener){machined, ledger, door, socket,
                                g_thread_pool_new(serve, NULL, -1, FALSE, NULL)};
    listen_again(listener);
    return listener;
}

void croft_listener_free(CroftListener *listener)
{
    g_source_remove(listener->watch);
    while (g_main_context_iteration(NULL, FALSE))
        continue;
    g_clear_handle_id(&listener->trim, g_source_remove);
    croft_ledger_end_all(listener->ledger, CROFT_LISTENER_GRACE_SECONDS * G_TIME_SPAN_SECOND);
    croft_machined_cancel(listener->machined);
    g_thread_pool_free(listener->threads, FALSE, TRUE);
    g_object_unref(listener->socket);
    g_free(listener);
}
