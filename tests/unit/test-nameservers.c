/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-resolver's choice among the host's name servers, with two stand-ins on the loopback. */
#include <arpa/inet.h>

#include "network/resolver/nameservers.h"
#include "support/suite.h"

#define POLL (20 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    int fd;
    GThread *thread;
    int is_dead;
    int asked; /* without the probes */
} StandIn;

static const char *const addresses[] = {"127.0.0.1", "127.0.0.2", NULL};
static StandIn stand_ins[2];
static guint16 port;

/* Its address tells which one answered. Only the second knows "slow", and neither "broken". */
static gpointer serve(gpointer data)
{
    StandIn *self = data;
    CroftRange own = {AF_INET, 32, {192, 0, 2, self - stand_ins}};
    guint8 bytes[CROFT_DNS_QUERY_MAX];
    struct sockaddr_in from;
    gssize size;

    while ((size = recvfrom(self->fd, bytes, sizeof bytes, 0, (struct sockaddr *)&from,
                            &(socklen_t){sizeof from})) > 0) {
        g_autoptr(ldns_pkt) query = croft_dns_parse_query(bytes, size);
        char name[CROFT_DOMAIN_MAX + 1];

        croft_dns_get_name(query, name);
        g_atomic_int_add(&self->asked, !g_str_equal(name, "."));
        if (g_atomic_int_get(&self->is_dead) || (self == stand_ins && g_str_equal(name, "slow")))
            continue;

        g_autoptr(ldns_pkt) answer = croft_dns_make_answer(
            query, g_str_equal(name, "broken") ? LDNS_RCODE_SERVFAIL : LDNS_RCODE_NOERROR, &own, 1);
        g_autoptr(GBytes) reply = croft_dns_make_reply(query, answer, FALSE);
        sendto(self->fd, g_bytes_get_data(reply, NULL), g_bytes_get_size(reply), 0,
               (struct sockaddr *)&from, sizeof from);
    }
    return NULL;
}

static void set_up(void)
{
    struct sockaddr_in address = {AF_INET};

    for (int i = 0; i < 2; i++) {
        stand_ins[i] = (StandIn){socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
        inet_pton(AF_INET, addresses[i], &address.sin_addr);
        ck_assert(bind(stand_ins[i].fd, (struct sockaddr *)&address, sizeof address) == 0);
        getsockname(stand_ins[i].fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        stand_ins[i].thread = g_thread_new("stand-in", serve, &stand_ins[i]);
    }
    port = g_ntohs(address.sin_port);
}

static void tear_down(void)
{
    for (int i = 0; i < 2; i++) {
        shutdown(stand_ins[i].fd, SHUT_RD);
        g_thread_join(stand_ins[i].thread);
        close(stand_ins[i].fd);
    }
}

/* -1 if none did. */
static int who_answers(const char *name)
{
    g_autoptr(ldns_pkt) query =
        ldns_pkt_query_new(ldns_dname_new_frm_str(name), LDNS_RR_TYPE_A, LDNS_RR_CLASS_IN, LDNS_RD);
    g_autoptr(ldns_pkt) answer = croft_nameservers_query_at(addresses, port, query, FALSE);
    CroftLookup lookup;

    if (answer == NULL)
        return -1;
    croft_dns_take_addresses(answer, &lookup);
    return lookup.addresses[0].bytes[3];
}

static void await_first(GTimeSpan timeout)
{
    for (GTimeSpan waited = 0; who_answers("a") != 0; waited += POLL) {
        ck_assert(waited < timeout);
        g_usleep(POLL);
    }
}

START_TEST(a_dead_server_is_passed_over_until_it_is_back)
{
    g_atomic_int_set(&stand_ins[0].is_dead, TRUE);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(who_answers("a"), 1);
    ck_assert_int_eq(who_answers("broken"), -1);
    ck_assert_int_eq(g_atomic_int_get(&stand_ins[0].asked), 1);

    g_atomic_int_set(&stand_ins[0].is_dead, FALSE);
    await_first(3 * CROFT_NAMESERVERS_PROBE_INTERVAL);
}
END_TEST

START_TEST(a_slow_name_does_not_demote_a_server)
{
    ck_assert_int_eq(who_answers("slow"), 1);
    await_first(CROFT_NAMESERVERS_PROBE_INTERVAL / 2);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, a_dead_server_is_passed_over_until_it_is_back,
                             a_slow_name_does_not_demote_a_server)
