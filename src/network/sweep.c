/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/sweep.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include "common/file.h"
#include "network/namespace.h"

typedef struct {
    const CroftSweeper *sweeper;
    GHashTable *addresses;
    int raw4, raw6;
} Sweep;

static guint32 add_words(guint32 sum, const void *data, gsize size)
{
    const guint8 *bytes = data;

    for (gsize i = 0; i < size; i += 2)
        sum += bytes[i] << 8 | bytes[i + 1];
    return sum;
}

static struct tcphdr empty_segment(const CroftConntrackEndpoint *from,
                                   const CroftConntrackEndpoint *to)
{
    struct tcphdr segment = {
        .th_sport = from->port, .th_dport = to->port, .th_off = 5, .th_flags = TH_ACK};
    guint32 sum = add_words(IPPROTO_TCP + sizeof segment, &segment, sizeof segment);

    sum = add_words(sum, from->address.bytes, sizeof from->address.bytes);
    sum = add_words(sum, to->address.bytes, sizeof to->address.bytes);
    while (sum > 0xffff)
        sum = (sum & 0xffff) + (sum >> 16);
    segment.th_sum = g_htons((guint16)~sum);
    return segment;
}

static void send_probe4(int raw, const CroftConntrackEndpoint *from,
                        const CroftConntrackEndpoint *to)
{
    struct sockaddr_in target = {AF_INET};
    struct {
        struct iphdr ip;
        struct tcphdr tcp;
    } packet = {{.version = 4, .ihl = 5, .ttl = 1, .protocol = IPPROTO_TCP},
                empty_segment(from, to)};

    memcpy(&packet.ip.saddr, from->address.bytes, 4);
    memcpy(&packet.ip.daddr, to->address.bytes, 4);
    target.sin_addr.s_addr = packet.ip.daddr;
    sendto(raw, &packet, sizeof packet, MSG_DONTWAIT, (struct sockaddr *)&target, sizeof target);
}

static void send_probe6(int raw, const CroftConntrackEndpoint *from,
                        const CroftConntrackEndpoint *to)
{
    struct sockaddr_in6 target = {AF_INET6};
    struct {
        struct ip6_hdr ip;
        struct tcphdr tcp;
    } packet = {.tcp = empty_segment(from, to)};

    packet.ip.ip6_vfc = 6 << 4;
    packet.ip.ip6_plen = g_htons(sizeof packet.tcp);
    packet.ip.ip6_nxt = IPPROTO_TCP;
    packet.ip.ip6_hlim = 1;
    memcpy(&packet.ip.ip6_src, from->address.bytes, 16);
    memcpy(&packet.ip.ip6_dst, to->address.bytes, 16);
    target.sin6_addr = packet.ip.ip6_dst;
    sendto(raw, &packet, sizeof packet, MSG_DONTWAIT, (struct sockaddr *)&target, sizeof target);
}

static gboolean is_guest(const Sweep *sweep, const CroftRange *address)
{
    g_autofree char *sandbox = croft_enforcer_find_sandbox(sweep->sweeper->enforcer, address);

    return sandbox != NULL;
}

static gboolean is_gone(const Sweep *sweep, const CroftRange *address)
{
    return !is_guest(sweep, address) &&
           !croft_enforcer_has_remote(sweep->sweeper->enforcer, address);
}

static gboolean is_affected(const Sweep *sweep, const CroftConntrackEntry *connection, int end)
{
    return g_hash_table_contains(sweep->addresses, &connection->ends[end].address);
}

static gboolean is_orphaned(const Sweep *sweep, const CroftConntrackEntry *connection)
{
    for (int i = 0; i < 2; i++) {
        if (is_affected(sweep, connection, i) && is_gone(sweep, &connection->ends[i].address))
            return TRUE;
    }
    return FALSE;
}

static void on_connection(const CroftConntrackEntry *connection, gpointer data)
{
    const CroftConntrackEndpoint *ends = connection->ends;
    const Sweep *sweep = data;

    if (!is_affected(sweep, connection, 0) && !is_affected(sweep, connection, 1))
        return;
    for (int i = 0; i < 2 && connection->is_open_tcp; i++) {
        if (!is_guest(sweep, &ends[i].address))
            continue;
        if (ends[i].address.family == AF_INET)
            send_probe4(sweep->raw4, &ends[1 - i], &ends[i]);
        else
            send_probe6(sweep->raw6, &ends[1 - i], &ends[i]);
    }
    if (is_orphaned(sweep, connection))
        croft_conntrack_delete(&sweep->sweeper->inside, connection);
}

static void on_host_connection(const CroftConntrackEntry *connection, gpointer data)
{
    const Sweep *sweep = data;

    if (is_orphaned(sweep, connection))
        croft_conntrack_delete(&sweep->sweeper->on_host, connection);
}

static gboolean has_orphans(const Sweep *sweep)
{
    GHashTableIter each;
    gpointer address;

    g_hash_table_iter_init(&each, sweep->addresses);
    while (g_hash_table_iter_next(&each, &address, NULL)) {
        if (is_gone(sweep, address))
            return TRUE;
    }
    return FALSE;
}

gboolean croft_sweeper_open(CroftSweeper *sweeper, CroftEnforcer *enforcer, GError **error)
{
    sweeper->enforcer = enforcer;
    return croft_conntrack_open(&sweeper->inside, enforcer->netns, error) &&
           croft_conntrack_open(&sweeper->on_host, CROFT_NAMESPACE_HOST, error);
}

gboolean croft_sweep(const CroftSweeper *sweeper, GError **error)
{
    g_autoptr(GHashTable) addresses = croft_enforcer_take_unswept(sweeper->enforcer);
    int netns = sweeper->enforcer->netns;

    if (g_hash_table_size(addresses) == 0)
        return TRUE;

    croft_autofd int raw4 = croft_namespace_socket(netns, AF_INET, SOCK_RAW, IPPROTO_RAW, error);
    /* The kernel may have no IPv6, and then has no such connections. */
    croft_autofd int raw6 = croft_namespace_socket(netns, AF_INET6, SOCK_RAW, IPPROTO_RAW, NULL);
    Sweep sweep = {sweeper, addresses, raw4, raw6};

    return raw4 >= 0 && croft_conntrack_list(&sweeper->inside, on_connection, &sweep, error) &&
           (!has_orphans(&sweep) ||
            croft_conntrack_list(&sweeper->on_host, on_host_connection, &sweep, error));
}
