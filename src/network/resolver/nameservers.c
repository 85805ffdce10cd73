/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/resolver/nameservers.h"

#include <netdb.h>

#include "common/file.h"
#include "common/names.h"
#include "network/resolver/transport.h"

#define SERVERS_MAX 3
#define SERVER_TIMEOUT (2 * G_TIME_SPAN_SECOND)
/* A guest's C library waits 5 seconds before it asks again. */
#define LAST_SERVER_TIMEOUT (4 * G_TIME_SPAN_SECOND)

/* One for each transport, since a firewall may drop only one of them. */
typedef struct {
    char *address;
    guint16 port;
    gboolean over_tcp;
    gboolean is_down; /* it left a query unanswered, and has answered none since */
    gint64 next_probe;
} Server;

/* Guards the servers' state. */
static GMutex lock;

GStrv croft_nameservers_parse(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GStrvBuilder) servers = g_strv_builder_new();
    guint count = 0;

    for (char **line = lines; *line != NULL && count < SERVERS_MAX; line++) {
        if (!g_str_has_prefix(*line, "nameserver ") && !g_str_has_prefix(*line, "nameserver\t"))
            continue;

        char *server = g_strchug(*line + strlen("nameserver"));
        server[strcspn(server, " \t\r#;")] = '\0';
        g_strv_builder_add(servers, server);
        count++;
    }
    if (count == 0)
        g_strv_builder_add(servers, "127.0.0.1");
    return g_strv_builder_end(servers);
}

static int connect_to(const Server *server)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = server->over_tcp ? SOCK_STREAM : SOCK_DGRAM};
    g_autofree char *port = g_strdup_printf("%u", server->port);
    struct addrinfo *found;

    if (getaddrinfo(server->address, port, &hints, &found) != 0)
        return -1;

    int fd = socket(found->ai_family, found->ai_socktype | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) < 0 && errno != EINPROGRESS)
        croft_fd_clear(&fd);
    freeaddrinfo(found);
    return fd;
}

/* Each query has a port and an id of its own, both random, against forged answers. */
static ldns_pkt *ask(const Server *server, const ldns_pkt *query, gint64 deadline)
{
    croft_autofd int fd = connect_to(server);
    gboolean over_tcp = server->over_tcp;
    guint16 id;

    croft_random_bytes(&id, sizeof id);

    g_autoptr(GBytes) forward = croft_dns_make_forward(query, id);
    if (fd < 0 || forward == NULL || !croft_dns_send(fd, over_tcp, forward, deadline))
        return NULL;
    for (;;) {
        g_autoptr(GBytes) wire = croft_dns_receive(fd, over_tcp, CROFT_DNS_TCP_MAX, deadline);

        if (wire == NULL)
            return NULL;

        ldns_pkt *answer =
            croft_dns_parse_answer(query, id, g_bytes_get_data(wire, NULL), g_bytes_get_size(wire));
        if (answer != NULL)
            return answer;
    }
}

static void server_clear(gpointer server)
{
    g_free(((Server *)server)->address);
}

static void server_unref(gpointer server)
{
    g_atomic_rc_box_release_full(server, server_clear);
}

static gboolean is_address(gconstpointer server, gconstpointer address)
{
    return g_str_equal(((const Server *)server)->address, address);
}

/* The state of the servers at @addresses, in their order. Any other is forgotten. */
static GPtrArray *get_servers(const char *const *addresses, guint16 port, gboolean over_tcp)
{
    static GPtrArray *by_transport[2];
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_autoptr(GPtrArray) known = by_transport[over_tcp != FALSE];
    GPtrArray *servers = g_ptr_array_new_with_free_func(server_unref);

    for (; *addresses != NULL; addresses++) {
        guint at;

        if (known != NULL && g_ptr_array_find_with_equal_func(known, *addresses, is_address, &at)) {
            g_ptr_array_add(servers, g_atomic_rc_box_acquire(known->pdata[at]));
        } else {
            Server server = {g_strdup(*addresses), port, over_tcp};

            g_ptr_array_add(servers, g_atomic_rc_box_dup(sizeof server, &server));
        }
    }
    by_transport[over_tcp != FALSE] = servers;
    return g_ptr_array_ref(servers);
}

/*
 * Any reply will do. The query is our own, so that a guest's slow name cannot keep a server down.
 */
static gpointer probe(gpointer data)
{
    Server *server = data;
    g_autoptr(ldns_pkt) query =
        ldns_pkt_query_new(ldns_dname_new_frm_str("."), LDNS_RR_TYPE_NS, LDNS_RR_CLASS_IN, LDNS_RD);
    g_autoptr(ldns_pkt) answer = ask(server, query, g_get_monotonic_time() + SERVER_TIMEOUT);

    if (answer != NULL) {
        g_mutex_lock(&lock);
        server->is_down = FALSE;
        server->next_probe = 0;
        g_mutex_unlock(&lock);
    }
    server_unref(server);
    return NULL;
}

/* With the lock held. */
static void probe_if_due(Server *server)
{
    if (server->is_down && g_get_monotonic_time() >= server->next_probe) {
        server->next_probe = g_get_monotonic_time() + CROFT_NAMESERVERS_PROBE_INTERVAL;
        g_thread_unref(g_thread_new("probe", probe, g_atomic_rc_box_acquire(server)));
    }
}

static void set_down(Server *server, gboolean is_down)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    server->is_down = is_down;
    probe_if_due(server);
}

static void partition(const GPtrArray *servers, GPtrArray *up, GPtrArray *down)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    for (guint i = 0; i < servers->len; i++) {
        Server *server = servers->pdata[i];

        probe_if_due(server);
        g_ptr_array_add(server->is_down ? down : up, server);
    }
}

/* Sets @replied if one of them did, even with a failure. */
static ldns_pkt *ask_each(const GPtrArray *servers, const ldns_pkt *query, gboolean *replied)
{
    for (guint i = 0; i < servers->len; i++) {
        GTimeSpan timeout = i + 1 < servers->len ? SERVER_TIMEOUT : LAST_SERVER_TIMEOUT;
        g_autoptr(ldns_pkt) answer =
            ask(servers->pdata[i], query, g_get_monotonic_time() + timeout);

        set_down(servers->pdata[i], answer == NULL);
        *replied |= answer != NULL;
        if (answer != NULL && (ldns_pkt_get_rcode(answer) == LDNS_RCODE_NOERROR ||
                               ldns_pkt_get_rcode(answer) == LDNS_RCODE_NXDOMAIN))
            return g_steal_pointer(&answer);
    }
    return NULL;
}

ldns_pkt *croft_nameservers_query_at(const char *const *addresses, guint16 port,
                                     const ldns_pkt *query, gboolean over_tcp)
{
    g_autoptr(GPtrArray) servers = get_servers(addresses, port, over_tcp);
    g_autoptr(GPtrArray) up = g_ptr_array_new(), down = g_ptr_array_new();
    gboolean replied = FALSE;

    partition(servers, up, down);

    ldns_pkt *answer = ask_each(up, query, &replied);
    return replied ? answer : ask_each(down, query, &replied);
}

ldns_pkt *croft_nameservers_query(const ldns_pkt *query, gboolean over_tcp)
{
    g_autofree char *text = NULL;

    g_file_get_contents("/etc/resolv.conf", &text, NULL, NULL);

    g_auto(GStrv) addresses = croft_nameservers_parse(text != NULL ? text : "");
    return croft_nameservers_query_at((const char *const *)addresses, LDNS_PORT, query, over_tcp);
}
