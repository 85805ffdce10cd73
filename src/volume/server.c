/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/server.h"

#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/limits.h"
#include "common/file.h"
#include "volume/files.h"
#include "volume/inode.h"
#include "volume/locks.h"
#include "volume/session.h"
#include "volume/sync.h"

#define REQUEST_TIMEOUT (10 * G_TIME_SPAN_SECOND)
#define SYNC_INTERVAL G_TIME_SPAN_SECOND
#define CLEAN_AFTER (5 * G_TIME_SPAN_SECOND)
/* A stopped sandbox may have a deleted file open. */
#define ORPHANS_KEPT (30 * G_TIME_SPAN_DAY)
/* Replies are gathered up to this while further requests are at hand. */
#define OUTPUT_HIGH (64 * 1024)

typedef struct {
    CroftFs *fs;
    GError *failure; /* why there is none */

    GMutex lock;
    GCond changed;
    GPtrArray *connections;
    guint calls;
    gint64 used_at;
    gboolean is_stopping;
} Server;

typedef struct {
    Server *server;
    int socket;
    /* Set under the server's lock. */
    int stream;
    const char *sandbox;
} Connection;

/* Waits for its thread, so that nothing that the old stream holds is written after this. */
static void cut_off_locked(Server *server, const char *sandbox)
{
    for (guint i = 0; i < server->connections->len;) {
        const Connection *other = server->connections->pdata[i++];

        if (g_strcmp0(other->sandbox, sandbox) == 0) {
            shutdown(other->stream, SHUT_RDWR);
            g_cond_wait(&server->changed, &server->lock);
            i = 0;
        }
    }
}

static gboolean flush(int stream, GByteArray *output)
{
    gboolean sent = output->len == 0 || croft_record_send(stream, CROFT_RECORD_DATA, output->data,
                                                          output->len, -1, CROFT_NO_DEADLINE, NULL);

    g_byte_array_set_size(output, 0);
    return sent;
}

/* Returns whether the guest refused the stream. */
static gboolean serve_sandbox(CroftFs *fs, int stream, const char *sandbox, gboolean read_only)
{
    g_autoptr(CroftFuseSession) session = croft_fuse_session_new(fs, sandbox, read_only);
    g_autoptr(GByteArray) output = g_byte_array_new();

    for (;;) {
        CroftFuseStep step = croft_fuse_session_step(session, output);

        if (step == CROFT_FUSE_MALFORMED ||
            ((step == CROFT_FUSE_NEEDS_INPUT || output->len >= OUTPUT_HIGH) &&
             !flush(stream, output)))
            return FALSE;
        if (step == CROFT_FUSE_ANSWERED)
            continue;

        g_autoptr(CroftRecord) record = croft_record_receive(stream, CROFT_NO_DEADLINE, NULL);
        if (record == NULL || record->type == CROFT_RECORD_END)
            return record != NULL &&
                   g_strcmp0(croft_fields_get(record->fields, "error"), "invalid_request") == 0;
        if (record->type == CROFT_RECORD_DATA)
            croft_fuse_session_feed(session, record->fields.data, record->fields.size);
    }
}

static gboolean accept_request(Connection *connection, GError **error)
{
    return croft_record_send(connection->socket, CROFT_RECORD_ACCEPTED, NULL, 0, -1,
                             CROFT_NO_DEADLINE, error);
}

/* Without a @stream, the sandbox is only cut off. */
static gboolean mount(Connection *connection, CroftFields request, int stream, GByteArray *result,
                      GError **error)
{
    Server *server = connection->server;
    const char *sandbox = croft_fields_get(request, "sandbox");

    if (sandbox == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, "The request names no sandbox");
    g_mutex_lock(&server->lock);
    cut_off_locked(server, sandbox);
    gboolean serves = stream >= 0 && !server->is_stopping;
    if (serves)
        *connection = (Connection){server, connection->socket, stream, sandbox};
    g_mutex_unlock(&server->lock);

    /* Before the answer, after which the sandbox may be saved and marked again. */
    if (serves) {
        CROFT_FS_LOCK(server->fs);

        croft_fs_resume_locks(server->fs, sandbox);
    }

    gboolean accepted = accept_request(connection, error);
    if (accepted && serves)
        croft_fields_add_flag(
            result, "refused",
            serve_sandbox(server->fs, stream, sandbox, croft_fields_get_flag(request, "readOnly")));

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    *connection = (Connection){server, connection->socket, -1};
    g_cond_broadcast(&server->changed);
    return accepted;
}

static gboolean run_call(Connection *connection, CroftVolumeOperation run, CroftFields request,
                         GByteArray *result, GError **error)
{
    Server *server = connection->server;
    g_autoptr(CroftFsClient) client = croft_fs_client_new(server->fs, FALSE);
    CroftVolumeCall call = {client, connection->socket, request, croft_fields_get(request, "path"),
                            result};
    gboolean done = FALSE;

    if (g_atomic_int_add(&server->calls, 1) >= CROFT_VOLUME_CALLS_MAX)
        croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                   _("The volume has %d transfers open: wait for one"), CROFT_VOLUME_CALLS_MAX);
    else
        done = accept_request(connection, error) && run(&call, error);
    g_atomic_int_add(&server->calls, -1);
    return done;
}

static gboolean dispatch(Connection *connection, CroftFields request, int passed,
                         GByteArray *result, GError **error)
{
    CroftFs *fs = connection->server->fs;
    const char *name = croft_fields_get(request, "op");
    CroftVolumeOperation run = name != NULL ? croft_volume_find_operation(name) : NULL;

    if (g_strcmp0(name, "unmount") == 0)
        return mount(connection, request, -1, result, error);
    if (fs == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, _("The volume cannot be opened: %s"),
                          connection->server->failure->message);

    g_mutex_lock(&fs->lock);
    fs->size = croft_fields_get_number(request, "volumeSize", fs->size);
    if (g_strcmp0(name, "usage") == 0)
        croft_fields_add_number(result, "used", croft_fs_count_used(fs));
    g_mutex_unlock(&fs->lock);

    if (g_strcmp0(name, "usage") == 0)
        return accept_request(connection, error);
    if (g_strcmp0(name, "mount") == 0)
        return mount(connection, request, passed, result, error);
    if (run == NULL || croft_fields_get(request, "path") == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A volume has the file and archive operations, and each needs a path"));
    return run_call(connection, run, request, result, error);
}

/* The descriptor that comes with the first byte, or -1. The byte stays. */
static int peek_descriptor(int socket)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = -1;

    if (poll(&(struct pollfd){socket, POLLIN}, 1, REQUEST_TIMEOUT / 1000) > 0 &&
        recvmsg(socket, &message, MSG_PEEK | MSG_CMSG_CLOEXEC) > 0 &&
        CMSG_FIRSTHDR(&message) != NULL && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

static void answer(Connection *connection)
{
    croft_autofd int passed = peek_descriptor(connection->socket);
    g_autoptr(CroftRecord) request =
        croft_record_receive(connection->socket, g_get_monotonic_time() + REQUEST_TIMEOUT, NULL);
    g_autoptr(GByteArray) result = g_byte_array_new();
    g_autoptr(GError) error = NULL;

    if (request == NULL || request->type != CROFT_RECORD_REQUEST)
        return;
    if (!dispatch(connection, request->fields, passed, result, &error)) {
        croft_fields_add(g_byte_array_set_size(result, 0), "error", croft_error_info(error)->code);
        croft_fields_add(result, "message", error->message);
    }
    if (!croft_record_send(connection->socket, CROFT_RECORD_END, result->data, result->len, -1,
                           CROFT_NO_DEADLINE, NULL))
        g_debug("A caller left before its answer");
}

static gpointer run_connection(gpointer data)
{
    g_autofree Connection *connection = data;
    Server *server = connection->server;

    answer(connection);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    g_ptr_array_remove_fast(server->connections, connection);
    close(connection->socket);
    server->used_at = g_get_monotonic_time();
    g_cond_broadcast(&server->changed);
    return NULL;
}

static void accept_connection(Server *server, int listener)
{
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    if (socket < 0)
        return;

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    Connection *connection = g_memdup2(&(Connection){server, socket, -1}, sizeof *connection);
    g_ptr_array_add(server->connections, connection);
    g_thread_unref(g_thread_new("connection", run_connection, connection));
}

static gpointer sync_now_and_then(gpointer data)
{
    Server *server = data;
    gint64 due = 0;

    g_mutex_lock(&server->lock);
    while (!server->is_stopping) {
        if (g_cond_wait_until(&server->changed, &server->lock, due))
            continue;
        g_mutex_unlock(&server->lock);
        due = g_get_monotonic_time() + SYNC_INTERVAL;
        croft_fs_sync_all(server->fs, CLEAN_AFTER);
        g_mutex_lock(&server->lock);
    }
    g_mutex_unlock(&server->lock);
    return NULL;
}

static gboolean is_idle(Server *server, GTimeSpan span)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);

    return server->connections->len == 0 && g_get_monotonic_time() - server->used_at >= span;
}

static void end_connections(Server *server)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);

    server->is_stopping = TRUE;
    g_cond_broadcast(&server->changed);
    for (guint i = 0; i < server->connections->len; i++) {
        const Connection *connection = server->connections->pdata[i];

        shutdown(connection->socket, SHUT_RDWR);
        shutdown(connection->stream, SHUT_RDWR);
    }
    while (server->connections->len > 0)
        g_cond_wait(&server->changed, &server->lock);
}

static CroftFs *open_volume(const char *folder, GError **error)
{
    g_autoptr(CroftFs) fs = croft_fs_open(folder, error);

    return fs != NULL && croft_fs_load_locks(fs, error) ? g_steal_pointer(&fs) : NULL;
}

void croft_volume_serve(const char *folder, int listener, int stop, GTimeSpan idle_exit)
{
    g_autoptr(GPtrArray) connections = g_ptr_array_new();
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftFs) fs = open_volume(folder, &failure);
    Server server = {fs, failure, .connections = connections};
    struct pollfd watched[] = {{stop, POLLIN}, {listener, POLLIN}};

    /* It stays to tell its callers why, and soon leaves, so that the next start tries again. */
    if (fs == NULL) {
        g_warning("The volume cannot be opened: %s", failure->message);
        idle_exit = SYNC_INTERVAL;
    } else {
        croft_fs_free_orphans(fs, croft_fs_now() - ORPHANS_KEPT * 1000);
    }

    GThread *syncer = fs != NULL ? g_thread_new("sync", sync_now_and_then, &server) : NULL;
    server.used_at = g_get_monotonic_time();
    while (watched[0].revents == 0 && !is_idle(&server, idle_exit)) {
        if (poll(watched, G_N_ELEMENTS(watched), SYNC_INTERVAL / 1000) > 0 && watched[1].revents)
            accept_connection(&server, listener);
    }
    end_connections(&server);
    if (fs != NULL) {
        g_thread_join(syncer);
        croft_fs_sync_all(fs, 0);
    }
}
