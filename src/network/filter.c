/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/filter.h"

#include <gio/gio.h>
#include <netinet/in.h>
#include <sys/un.h>

#include "common/file.h"
#include "network/namespace.h"

/* Abstract, and so open only to those in the namespace. HAProxy pads the name with zeros. */
#define SOCKET_NAME "\0" CROFT_FILTER_SOCKET
#define BACKLOG 4096
#define QUERY_SECONDS_MAX 1
#define ACCEPT_PAUSE (10 * G_TIME_SPAN_MILLISECOND)
#define SYSTEMD_TIMEOUT_MS 10000

typedef struct {
    CroftEnforcer *enforcer;
    int listener;
} Filter;

/* A query is short, and arrives in one write. */
static void answer(CroftEnforcer *enforcer, int fd)
{
    char line[CROFT_FILTER_QUERY_BYTES_MAX];
    CroftFilterQuery query;

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){QUERY_SECONDS_MAX},
               sizeof(struct timeval));

    gssize size = recv(fd, line, sizeof line, 0);
    if (size <= 0 || line[size - 1] != '\n')
        return;
    line[size - 1] = '\0';

    gboolean allowed = strlen(line) == (gsize)size - 1 && croft_filter_query_parse(line, &query) &&
                       croft_enforcer_check_filter_query(enforcer, &query);
    const char *word = allowed ? "allowed\n" : "refused\n";
    send(fd, word, strlen(word), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static gpointer serve(gpointer data)
{
    const Filter *filter = data;

    for (;;) {
        croft_autofd int fd = accept4(filter->listener, NULL, NULL, SOCK_CLOEXEC);

        if (fd >= 0)
            answer(filter->enforcer, fd);
        else
            g_usleep(ACCEPT_PAUSE);
    }
    return NULL;
}

static gboolean is_listening(int netns)
{
    croft_autofd int fd = croft_namespace_socket(netns, AF_INET, SOCK_STREAM, 0, NULL);
    struct sockaddr_in address = {AF_INET, g_htons(CROFT_FILTER_PORT)};

    return bind(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno == EADDRINUSE;
}

/* A replaced namespace still holds the filter's socket. The service restarts with the socket. */
static void restart_socket(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDBusConnection) bus = g_bus_get_sync(G_BUS_TYPE_SYSTEM, NULL, &error);
    g_autoptr(GVariant) job =
        bus != NULL ? g_dbus_connection_call_sync(
                          bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                          "org.freedesktop.systemd1.Manager", "RestartUnit",
                          g_variant_new("(ss)", "croft-filter.socket", "replace"), NULL,
                          G_DBUS_CALL_FLAGS_NONE, SYSTEMD_TIMEOUT_MS, NULL, &error)
                    : NULL;

    if (job == NULL)
        g_warning("Allowed domains are closed on ports 80 and 443, since croft-filter.socket does "
                  "not start: %s",
                  error->message);
}

gboolean croft_filter_start(CroftEnforcer *enforcer, GError **error)
{
    static Filter filter;
    croft_autofd int fd = croft_namespace_socket(enforcer->netns, AF_UNIX, SOCK_STREAM, 0, error);
    struct sockaddr_un address = {AF_UNIX, SOCKET_NAME};

    if (fd < 0)
        return FALSE;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, BACKLOG) < 0)
        return croft_fail_errno(error, "Cannot listen for croft-filter");
    if (!is_listening(enforcer->netns))
        restart_socket();
    filter = (Filter){enforcer, g_steal_fd(&fd)};
    g_thread_unref(g_thread_new("filter", serve, &filter));
    return TRUE;
}
