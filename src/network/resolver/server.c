/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/resolver/server.h"

#include <netinet/in.h>
#include <poll.h>

#include "common/file.h"
#include "network/resolver/transport.h"

/* For each sandbox. Anything beyond these is dropped. */
#define THREADS_MAX 32
#define QUEUE_MAX 512
#define CONNECTIONS_MAX 16

#define CONNECTION_QUERIES_MAX 1024
#define CONNECTION_TIMEOUT (10 * G_TIME_SPAN_SECOND)
/* By then the client has given up. */
#define QUEUE_TIMEOUT (5 * G_TIME_SPAN_SECOND)
#define ACCEPT_PAUSE (10 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    const CroftResolver *resolver;
    int udp;
    CroftRange address;
    GThreadPool *threads;
    int connections;
} Client;

typedef struct {
    struct sockaddr_in from;
    gint64 arrived;
    GBytes *query;  /* over UDP */
    int connection; /* or else this */
} Task;

static void serve_connection(const Client *client, int fd)
{
    for (int i = 0; i < CONNECTION_QUERIES_MAX; i++) {
        g_autoptr(GBytes) query = croft_dns_receive(fd, TRUE, CROFT_DNS_QUERY_MAX,
                                                    g_get_monotonic_time() + CONNECTION_TIMEOUT);
        g_autoptr(GBytes) reply =
            query != NULL ? croft_resolve(client->resolver, &client->address, query, TRUE) : NULL;

        if (reply == NULL ||
            !croft_dns_send(fd, TRUE, reply, g_get_monotonic_time() + CONNECTION_TIMEOUT))
            return;
    }
}

static void work(gpointer item, gpointer data)
{
    g_autofree Task *task = item;
    g_autoptr(GBytes) query = task->query;
    Client *client = data;

    if (query == NULL) {
        serve_connection(client, task->connection);
        croft_fd_clear(&task->connection);
        g_atomic_int_add(&client->connections, -1);
    } else if (g_get_monotonic_time() < task->arrived + QUEUE_TIMEOUT) {
        g_autoptr(GBytes) reply = croft_resolve(client->resolver, &client->address, query, FALSE);

        if (reply != NULL)
            sendto(client->udp, g_bytes_get_data(reply, NULL), g_bytes_get_size(reply),
                   MSG_DONTWAIT, (struct sockaddr *)&task->from, sizeof task->from);
    }
}

/* The table has checked the source, so the subnet bounds the clients. Idle threads end. */
static Client *find_client(GHashTable *clients, const Client *model, const struct sockaddr_in *from)
{
    CroftRange address = croft_range_of_address(AF_INET, &from->sin_addr);
    Client *client = g_hash_table_lookup(clients, &address);

    if (client == NULL) {
        client = g_memdup2(model, sizeof *model);
        client->address = address;
        client->threads = g_thread_pool_new(work, client, THREADS_MAX, FALSE, NULL);
        g_hash_table_insert(clients, &client->address, client);
    }
    return client;
}

static void take_datagram(GHashTable *clients, const Client *model)
{
    Task task = {.arrived = g_get_monotonic_time()};
    guint8 bytes[CROFT_DNS_QUERY_MAX + 1];
    gssize size = recvfrom(model->udp, bytes, sizeof bytes, MSG_DONTWAIT,
                           (struct sockaddr *)&task.from, &(socklen_t){sizeof task.from});

    if (size <= 0)
        return;

    Client *client = find_client(clients, model, &task.from);
    if (g_thread_pool_unprocessed(client->threads) >= QUEUE_MAX)
        return;
    task.query = g_bytes_new(bytes, size);
    g_thread_pool_push(client->threads, g_memdup2(&task, sizeof task), NULL);
}

static void take_connection(GHashTable *clients, const Client *model, int tcp)
{
    Task task = {0};
    croft_autofd int fd = accept4(tcp, (struct sockaddr *)&task.from,
                                  &(socklen_t){sizeof task.from}, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0) {
        /* Out of descriptors, perhaps: do not spin. */
        g_usleep(errno != EAGAIN ? ACCEPT_PAUSE : 0);
        return;
    }

    Client *client = find_client(clients, model, &task.from);
    if (g_atomic_int_get(&client->connections) >= CONNECTIONS_MAX)
        return;
    g_atomic_int_inc(&client->connections);
    task.connection = g_steal_fd(&fd);
    g_thread_pool_push(client->threads, g_memdup2(&task, sizeof task), NULL);
}

void croft_dns_serve(const CroftResolver *resolver, int udp, int tcp, int networkd)
{
    /* Never freed: threads use the clients until the process ends. */
    GHashTable *clients = g_hash_table_new(croft_range_hash, croft_range_equal);
    struct pollfd watched[] = {{udp, POLLIN}, {tcp, POLLIN}, {networkd, POLLRDHUP}};
    const Client model = {resolver, udp};

    while (watched[2].revents == 0) {
        if (poll(watched, G_N_ELEMENTS(watched), -1) < 0)
            continue;
        if (watched[0].revents != 0)
            take_datagram(clients, &model);
        if (watched[1].revents != 0)
            take_connection(clients, &model, tcp);
    }
}
