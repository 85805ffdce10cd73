/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/resolver/server.h"

#include <netinet/in.h>
#include <poll.h>

#include "common/file.h"
#include "network/resolver/wire.h"

/* For each sandbox. What passes these is dropped. */
#define THREADS_MAX 32
#define QUEUE_MAX 512
#define CONNECTIONS_MAX 16

#define CONNECTION_QUERIES_MAX 1024
#define CONNECTION_PATIENCE (10 * G_TIME_SPAN_SECOND)
/* By then its asker has given up. */
#define QUEUE_PATIENCE (5 * G_TIME_SPAN_SECOND)
#define ACCEPT_PAUSE (10 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    const CroftResolver *resolver;
    int udp;
    CroftRange address;
    GThreadPool *threads;
    int connections;
} Asker;

typedef struct {
    struct sockaddr_in from;
    gint64 arrived;
    GBytes *query;  /* over UDP */
    int connection; /* or else this */
} Task;

static void serve_connection(const Asker *asker, int fd)
{
    for (int i = 0; i < CONNECTION_QUERIES_MAX; i++) {
        g_autoptr(GBytes) query = croft_wire_receive(fd, TRUE, CROFT_DNS_QUERY_MAX,
                                                     g_get_monotonic_time() + CONNECTION_PATIENCE);
        g_autoptr(GBytes) reply =
            query != NULL ? croft_resolve(asker->resolver, &asker->address, query, TRUE) : NULL;

        if (reply == NULL ||
            !croft_wire_send(fd, TRUE, reply, g_get_monotonic_time() + CONNECTION_PATIENCE))
            return;
    }
}

static void work(gpointer item, gpointer data)
{
    g_autofree Task *task = item;
    g_autoptr(GBytes) query = task->query;
    Asker *asker = data;

    if (query == NULL) {
        serve_connection(asker, task->connection);
        croft_fd_clear(&task->connection);
        g_atomic_int_add(&asker->connections, -1);
    } else if (g_get_monotonic_time() < task->arrived + QUEUE_PATIENCE) {
        g_autoptr(GBytes) reply = croft_resolve(asker->resolver, &asker->address, query, FALSE);

        if (reply != NULL)
            sendto(asker->udp, g_bytes_get_data(reply, NULL), g_bytes_get_size(reply), MSG_DONTWAIT,
                   (struct sockaddr *)&task->from, sizeof task->from);
    }
}

/* The table has checked the source, so there are no more askers than places. Idle threads end. */
static Asker *find_asker(GHashTable *askers, const Asker *model, const struct sockaddr_in *from)
{
    CroftRange address = croft_range_of_address(AF_INET, &from->sin_addr);
    Asker *asker = g_hash_table_lookup(askers, &address);

    if (asker == NULL) {
        asker = g_memdup2(model, sizeof *model);
        asker->address = address;
        asker->threads = g_thread_pool_new(work, asker, THREADS_MAX, FALSE, NULL);
        g_hash_table_insert(askers, &asker->address, asker);
    }
    return asker;
}

static void take_datagram(GHashTable *askers, const Asker *model)
{
    Task task = {.arrived = g_get_monotonic_time()};
    guint8 bytes[CROFT_DNS_QUERY_MAX + 1];
    gssize size = recvfrom(model->udp, bytes, sizeof bytes, MSG_DONTWAIT,
                           (struct sockaddr *)&task.from, &(socklen_t){sizeof task.from});

    if (size <= 0)
        return;

    Asker *asker = find_asker(askers, model, &task.from);
    if (g_thread_pool_unprocessed(asker->threads) >= QUEUE_MAX)
        return;
    task.query = g_bytes_new(bytes, size);
    g_thread_pool_push(asker->threads, g_memdup2(&task, sizeof task), NULL);
}

static void take_connection(GHashTable *askers, const Asker *model, int tcp)
{
    Task task = {0};
    croft_autofd int fd = accept4(tcp, (struct sockaddr *)&task.from,
                                  &(socklen_t){sizeof task.from}, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0) {
        /* Out of descriptors, perhaps: do not spin. */
        g_usleep(errno != EAGAIN ? ACCEPT_PAUSE : 0);
        return;
    }

    Asker *asker = find_asker(askers, model, &task.from);
    if (g_atomic_int_get(&asker->connections) >= CONNECTIONS_MAX)
        return;
    g_atomic_int_inc(&asker->connections);
    task.connection = g_steal_fd(&fd);
    g_thread_pool_push(asker->threads, g_memdup2(&task, sizeof task), NULL);
}

void croft_dns_serve(const CroftResolver *resolver, int udp, int tcp, int lifeline)
{
    /* Never freed: threads use the askers until the process ends. */
    GHashTable *askers = g_hash_table_new(croft_range_hash, croft_range_equal);
    struct pollfd watched[] = {{udp, POLLIN}, {tcp, POLLIN}, {lifeline, POLLRDHUP}};
    const Asker model = {resolver, udp};

    while (watched[2].revents == 0) {
        if (poll(watched, G_N_ELEMENTS(watched), -1) < 0)
            continue;
        if (watched[0].revents != 0)
            take_datagram(askers, &model);
        if (watched[1].revents != 0)
            take_connection(askers, &model, tcp);
    }
}
