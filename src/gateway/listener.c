/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/listener.h"

#include <gio/gunixsocketaddress.h>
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

/* Each is both the socket's name and its FileDescriptorName=. */
static const char *const door_names[CROFT_N_DOORS] = {
    [CROFT_DOOR_LOCAL] = "api",
    [CROFT_DOOR_EDGE] = "edge",
    [CROFT_DOOR_GUEST] = "guest",
};

struct CroftListener {
    CroftMachined *machined;
    CroftLedger *ledger;
    GSocketService *service;
    GThreadPool *threads;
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

static gboolean on_incoming(GSocketService *service, GSocketConnection *connection, GObject *door,
                            CroftListener *listener)
{
    g_autoptr(CroftRequest) request = croft_request_new_for_connection(
        listener->machined, listener->ledger, GPOINTER_TO_INT(g_object_get_data(door, "door")),
        connection);
    g_autoptr(GError) error = NULL;

    if (listener->trim == 0)
        listener->trim = g_timeout_add_seconds(TRIM_SECONDS, on_trim, listener);
    if (request == NULL)
        return TRUE;
    if (!croft_caller_admit(request, &error)) {
        croft_request_refuse(request, error, 0);
        croft_journal_request(request);
    } else if (!g_thread_pool_push(listener->threads, g_steal_pointer(&request), &error)) {
        g_message("A request waits for a thread: %s", error->message);
    }
    return TRUE;
}

/* Takes @socket, which is NULL if it could not be had. */
static gboolean add_door(CroftListener *listener, CroftDoor door, GSocket *socket, GError **error)
{
    g_autoptr(GSocket) held = socket;
    g_autoptr(GObject) tag = g_object_new(G_TYPE_OBJECT, NULL);

    g_object_set_data(tag, "door", GINT_TO_POINTER(door));
    return socket != NULL &&
           g_socket_listener_add_socket(G_SOCKET_LISTENER(listener->service), socket, tag, error);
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

static gboolean add_passed_door(CroftListener *listener, const char *name, int fd, GError **error)
{
    for (CroftDoor door = 0; door < CROFT_N_DOORS; door++) {
        if (g_str_equal(name, door_names[door]))
            return add_door(listener, door, g_socket_new_from_fd(fd, error), error);
    }
    return croft_fail(error, CROFT_ERROR_INTERNAL,
                      _("The socket \"%s\" needs a FileDescriptorName= of api, edge or guest"),
                      name);
}

static gboolean open_doors(CroftListener *listener, GError **error)
{
    g_auto(GStrv) names = NULL;
    int passed = sd_listen_fds_with_names(TRUE, &names);

    for (int i = 0; i < passed; i++) {
        if (!add_passed_door(listener, names[i], SD_LISTEN_FDS_START + i, error))
            return FALSE;
    }
    for (CroftDoor door = 0; passed <= 0 && door < CROFT_N_DOORS; door++) {
        if (!add_door(listener, door, make_socket(door, error), error))
            return FALSE;
    }
    return TRUE;
}

CroftListener *croft_listener_new(CroftMachined *machined, CroftLedger *ledger, GError **error)
{
    g_autoptr(CroftListener) listener = g_new0(CroftListener, 1);

    mallopt(M_ARENA_MAX, ARENAS);
    mallopt(M_MMAP_THRESHOLD, HEAP_SLACK);
    mallopt(M_TRIM_THRESHOLD, HEAP_SLACK);
    g_thread_pool_set_max_unused_threads(SPARE_THREADS);
    listener->machined = machined;
    listener->ledger = ledger;
    listener->threads = g_thread_pool_new(serve, NULL, -1, FALSE, NULL);
    /* An active service drops a waiting connection when it is given another socket. */
    listener->service = g_object_new(G_TYPE_SOCKET_SERVICE, "active", FALSE, NULL);
    g_signal_connect(listener->service, "incoming", G_CALLBACK(on_incoming), listener);
    if (!open_doors(listener, error))
        return NULL;
    g_socket_service_start(listener->service);
    return g_steal_pointer(&listener);
}

void croft_listener_free(CroftListener *listener)
{
    g_socket_service_stop(listener->service);
    while (g_main_context_iteration(NULL, FALSE))
        continue;
    g_clear_handle_id(&listener->trim, g_source_remove);
    croft_ledger_end_all(listener->ledger, CROFT_LISTENER_GRACE_SECONDS * G_TIME_SPAN_SECOND);
    croft_machined_cancel(listener->machined);
    g_thread_pool_free(listener->threads, FALSE, TRUE);
    g_object_unref(listener->service);
    g_free(listener);
}
