/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each listener and each connection has a thread; the first thread waits for a reason to end. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/connect.h"
#include "client/tunnel.h"
#include "common/file.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

#define FORWARDS_MAX 32
/* Further ones wait to be accepted. */
#define CONNECTIONS_MAX 512
#define FREE_PORT_ATTEMPTS 16
#define ACCEPT_PAUSE (100 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    guint16 local_port, remote_port;
    struct pollfd listeners[2];
    CroftTunnel *remote_listener;
} Forward;

typedef struct {
    const Forward *forward;
    int socket; /* accepted here */
    gint64 id;  /* or waiting in the sandbox */
} Connection;

static gboolean reverse;
static char *address;

static const GOptionEntry flags[] = {
    {"reverse", 'R', 0, G_OPTION_ARG_NONE, &reverse, N_("Listen in the sandbox, and connect here")},
    {"address", 0, 0, G_OPTION_ARG_FILENAME, &address,
     N_("The local address; 127.0.0.1 and ::1 unless given"), "ADDRESS"},
    {NULL},
};

/* Threads use these until the process ends. */
static CroftCli reporter;
static char *sandbox_id;
static Forward forwards[FORWARDS_MAX];
static sem_t free_slots;
static GAsyncQueue *fatal_errors;

static gboolean parse_ports(const CroftCli *cli, const char *text, Forward *forward, GError **error)
{
    const char *colon = strchr(text, ':');
    g_autofree char *local = colon != NULL ? g_strndup(text, colon - text) : g_strdup(text);

    if (!croft_flags_parse_port(cli, local, colon != NULL && !reverse, &forward->local_port, error))
        return FALSE;
    return croft_flags_parse_port(cli, colon != NULL ? colon + 1 : text, FALSE,
                                  &forward->remote_port, error);
}

/* A @port of 0 becomes the one that was free. Returns -1 with errno. */
static int listen_at(const char *host, guint16 *port)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } bound = {.six = {AF_INET6, htons(*port)}};

    if (inet_pton(AF_INET6, host, &bound.six.sin6_addr) != 1) {
        bound.four.sin_family = AF_INET;
        inet_pton(AF_INET, host, &bound.four.sin_addr);
    }

    int fd = socket(bound.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    /* Connections inherit these two. If we are killed, peers see a reset and not an EOF. */
    croft_connect_set_abortive(fd, TRUE);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){TRUE}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){TRUE}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){TRUE}, sizeof(int));
    if (bind(fd, &bound.any, sizeof bound) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &bound.any, &(socklen_t){sizeof bound}) < 0) {
        int cause = errno;

        close(fd);
        errno = cause;
        return -1;
    }
    *port = ntohs(bound.four.sin_port);
    return fd;
}

static gboolean listen_locally(Forward *forward, GError **error)
{
    int cause = 0;

    for (int i = 0; i < (forward->local_port == 0 ? FREE_PORT_ATTEMPTS : 1); i++) {
        guint16 port = forward->local_port;
        croft_autofd int first = listen_at(address != NULL ? address : "127.0.0.1", &port);
        int second = first >= 0 && address == NULL ? listen_at("::1", &port) : -1;

        cause = errno;
        /* A machine may lack ::1; but if another program has it, localhost would reach that. */
        if (first >= 0 && (second >= 0 || address != NULL || cause != EADDRINUSE)) {
            forward->local_port = port;
            forward->listeners[0] = (struct pollfd){g_steal_fd(&first), POLLIN};
            forward->listeners[1] = (struct pollfd){second, POLLIN};
            return TRUE;
        }
    }
    return croft_fail(error,
                      cause == EADDRINUSE ? CROFT_ERROR_NAME_TAKEN
                      : cause == EACCES   ? CROFT_ERROR_FORBIDDEN
                                          : CROFT_ERROR_INVALID_REQUEST,
                      _("Cannot listen on port %u (%s): choose another, or 0:%u for any"),
                      forward->local_port, g_strerror(cause), forward->remote_port);
}

static CroftTunnel *open_tunnel(const char *kind, gint64 number, GError **error)
{
    g_autoptr(GString) query = g_string_new(NULL);

    g_string_printf(query, "%s=%" G_GINT64_FORMAT, kind, number);
    return croft_tunnel_open(sandbox_id, query, error);
}

static gboolean connect_locally(Connection *connection, GError **error)
{
    const char *host = address != NULL ? address : "localhost";
    g_autoptr(GError) cause = NULL;

    connection->socket = croft_connect_tcp(host, connection->forward->local_port, &cause);
    if (connection->socket < 0)
        return croft_fail(error, CROFT_ERROR_NOT_LISTENING, _("Cannot reach port %u of %s: %s"),
                          connection->forward->local_port, host, cause->message);
    croft_connect_set_abortive(connection->socket, TRUE);
    return TRUE;
}

static gpointer relay(gpointer data)
{
    g_autofree Connection *connection = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftTunnel) tunnel =
        reverse ? open_tunnel("accept", connection->id, NULL)
                : open_tunnel("port", connection->forward->remote_port, &error);

    /* A reset is between the two programs, and is not ours to report. */
    if (tunnel != NULL && (!reverse || connect_locally(connection, &error)) &&
        croft_tunnel_relay(tunnel, connection->socket, connection->socket, NULL))
        croft_connect_set_abortive(connection->socket, FALSE);

    if (g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) ||
        g_error_matches(error, CROFT_ERROR, CROFT_ERROR_UNAUTHORIZED) ||
        g_error_matches(error, CROFT_ERROR, CROFT_ERROR_FORBIDDEN))
        g_async_queue_push(fatal_errors, g_steal_pointer(&error));
    else if (error != NULL)
        croft_output_error(&reporter, error);
    croft_fd_clear(&connection->socket);
    sem_post(&free_slots);
    return NULL;
}

static void start_thread(GThreadFunc function, gpointer data)
{
    GError *error = NULL;
    GThread *thread = g_thread_try_new("forward", function, data, &error);

    if (thread != NULL)
        g_thread_unref(thread);
    else
        g_async_queue_push(fatal_errors, error);
}

static void start_relay(Connection connection)
{
    start_thread(relay, g_memdup2(&connection, sizeof connection));
}

static gpointer accept_locally(gpointer data)
{
    Forward *forward = data;

    for (;;) {
        poll(forward->listeners, G_N_ELEMENTS(forward->listeners), -1);
        for (gsize i = 0; i < G_N_ELEMENTS(forward->listeners); i++) {
            if (forward->listeners[i].revents == 0)
                continue;

            int fd = accept4(forward->listeners[i].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
            if (fd < 0) {
                if (errno != EAGAIN && errno != ECONNABORTED)
                    g_usleep(ACCEPT_PAUSE);
                continue;
            }
            while (sem_wait(&free_slots) < 0)
                continue;
            start_relay((Connection){forward, fd});
        }
    }
    return NULL;
}

static gpointer accept_remotely(gpointer data)
{
    Forward *forward = data;
    GError *error = NULL;

    for (gint64 id; croft_tunnel_await_connection(forward->remote_listener, &id, &error);) {
        /* Blocking would leave pings unanswered. The guest resets a connection left unaccepted. */
        if (sem_trywait(&free_slots) == 0)
            start_relay((Connection){forward, -1, id});
    }
    g_async_queue_push(fatal_errors, error);
    return NULL;
}

static void announce(const CroftCli *cli, const char *name, const Forward *forward)
{
    const char *host = address != NULL ? address : "localhost";

    if (cli->json)
        croft_output_json(
            "forward", g_variant_new_parsed("{'sandbox': <%s>, 'address': <%s>, 'localPort': <%q>,"
                                            " 'remotePort': <%q>, 'reverse': <%b>}",
                                            sandbox_id, host, forward->local_port,
                                            forward->remote_port, reverse));
    else if (reverse)
        croft_output_line(_("Port %u in %s leads to port %u of %s, until you press Ctrl-C"),
                          forward->remote_port, name, forward->local_port, host);
    else
        croft_output_line(_("Port %u of %s leads to port %u in %s, until you press Ctrl-C"),
                          forward->local_port, host, forward->remote_port, name);
    fflush(stdout);
}

static void prepare_process(const CroftCli *cli)
{
    struct rlimit files;

    /* A connection takes up to four descriptors. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    sem_init(&free_slots, FALSE, CONNECTIONS_MAX);
    fatal_errors = g_async_queue_new();
    reporter.json = cli->json;
}

gboolean croft_verb_forward(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 2, 1 + FORWARDS_MAX, error))
        return FALSE;
    if (address != NULL &&
        (!g_str_is_ascii(address) || (!reverse && !g_hostname_is_ip_address(address))))
        return croft_cli_fail_usage(cli, error, _("--address takes an IP address"));

    Forward *end = forwards + cli->operands->len - 1;
    for (Forward *forward = forwards; forward < end; forward++) {
        if (!parse_ports(cli, croft_cli_operand(cli, 1 + forward - forwards), forward, error))
            return FALSE;
    }

    /* By id from here on: its name may be given to another. */
    g_autoptr(GVariant) sandbox =
        croft_http_call(&(CroftTarget){"GET", "sandboxes", croft_cli_operand(cli, 0)}, NULL, error);
    if (sandbox == NULL)
        return FALSE;
    sandbox_id = g_strdup(croft_output_text(sandbox, "id"));
    prepare_process(cli);

    for (Forward *forward = forwards; forward < end; forward++) {
        if (reverse)
            forward->remote_listener = open_tunnel("listen", forward->remote_port, error);
        if (reverse ? forward->remote_listener == NULL : !listen_locally(forward, error))
            return FALSE;
    }
    for (Forward *forward = forwards; forward < end; forward++) {
        announce(cli, croft_output_text(sandbox, "name"), forward);
        start_thread(reverse ? accept_remotely : accept_locally, forward);
    }
    g_propagate_error(error, g_async_queue_pop(fatal_errors));
    return FALSE;
}
