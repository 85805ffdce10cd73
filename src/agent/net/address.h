/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A TCP address of either family. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

/* @host is in the machine's byte order. */
static inline Address address_v4(uint32_t host, uint16_t port)
{
    return (Address){.v4 = {AF_INET, htons(port), {htonl(host)}}};
}

static inline Address address_v6(struct in6_addr host, uint16_t port)
{
    return (Address){.v6 = {AF_INET6, htons(port), .sin6_addr = host}};
}

static inline socklen_t address_size(const Address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

static inline uint16_t address_port(const Address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

static inline bool address_same_host(const Address *a, const Address *b)
{
    return a->any.sa_family == AF_INET ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                                       : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

static inline int address_socket(const Address *address)
{
    return socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}
