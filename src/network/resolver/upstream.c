/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/resolver/upstream.h"

#include <netdb.h>

#include "common/file.h"
#include "common/names.h"
#include "network/resolver/wire.h"

#define SERVERS_MAX 3
#define SERVER_PATIENCE (2 * G_TIME_SPAN_SECOND)
/* A guest's C library waits 5 seconds before it asks again. */
#define LAST_SERVER_PATIENCE (4 * G_TIME_SPAN_SECOND)

GStrv croft_upstream_parse_servers(const char *text)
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

static int dial(const char *server, gboolean over_tcp)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = over_tcp ? SOCK_STREAM : SOCK_DGRAM};
    struct addrinfo *found;

    if (getaddrinfo(server, "53", &hints, &found) != 0)
        return -1;

    int fd = socket(found->ai_family, found->ai_socktype | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) < 0 && errno != EINPROGRESS)
        croft_fd_clear(&fd);
    freeaddrinfo(found);
    return fd;
}

/* Each query has a port and an id of its own, both random, against forged answers. */
static ldns_pkt *ask(const char *server, const ldns_pkt *query, gboolean over_tcp, gint64 deadline)
{
    croft_autofd int fd = dial(server, over_tcp);
    guint16 id;

    croft_random_bytes(&id, sizeof id);

    g_autoptr(GBytes) forward = croft_dns_make_forward(query, id);
    if (fd < 0 || forward == NULL || !croft_wire_send(fd, over_tcp, forward, deadline))
        return NULL;
    for (;;) {
        g_autoptr(GBytes) wire = croft_wire_receive(fd, over_tcp, CROFT_DNS_TCP_MAX, deadline);

        if (wire == NULL)
            return NULL;

        ldns_pkt *answer =
            croft_dns_parse_answer(query, id, g_bytes_get_data(wire, NULL), g_bytes_get_size(wire));
        if (answer != NULL)
            return answer;
    }
}

ldns_pkt *croft_upstream_ask(const ldns_pkt *query, gboolean over_tcp)
{
    g_autofree char *text = NULL;

    g_file_get_contents("/etc/resolv.conf", &text, NULL, NULL);

    g_auto(GStrv) servers = croft_upstream_parse_servers(text != NULL ? text : "");
    for (char **server = servers; *server != NULL; server++) {
        GTimeSpan patience = server[1] != NULL ? SERVER_PATIENCE : LAST_SERVER_PATIENCE;
        g_autoptr(ldns_pkt) answer =
            ask(*server, query, over_tcp, g_get_monotonic_time() + patience);

        if (answer != NULL && (ldns_pkt_get_rcode(answer) == LDNS_RCODE_NOERROR ||
                               ldns_pkt_get_rcode(answer) == LDNS_RCODE_NXDOMAIN))
            return g_steal_pointer(&answer);
    }
    return NULL;
}
