/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/dial.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "agent/net/address.h"
#include "agent/net/connection.h"
#include "agent/net/network.h"
#include "agent/transport/request.h"

#define DIAL_TIMEOUT_MS 30000
#define ADDRESSES_MAX 4
/* Stands in for an address that the guest has lost: it too reaches servers on every address. */
#define SPARE_ADDRESS 0x7f00004b
#define FIRST_EPHEMERAL_PORT 32768

typedef struct {
    Connection connection;
    Address addresses[ADDRESSES_MAX];
    size_t count, at;
    int64_t deadline;
    bool localhost, connected;
} Dial;

static void choose_addresses(Dial *dial, uint16_t port)
{
    struct in_addr own;
    struct in6_addr own6;

    network_get_addresses(&own, &own6);
    if (dial->localhost) {
        dial->addresses[dial->count++] = address_v4(INADDR_LOOPBACK, port);
        dial->addresses[dial->count++] = address_v6(in6addr_loopback, port);
    }
    dial->addresses[dial->count++] =
        address_v4(own.s_addr != 0 ? ntohl(own.s_addr) : SPARE_ADDRESS, port);
    if (!IN6_IS_ADDR_UNSPECIFIED(&own6))
        dial->addresses[dial->count++] = address_v6(own6, port);
}

static Address source_of(int fd)
{
    Address source = {0};

    getsockname(fd, &source.any, &(socklen_t){sizeof source});
    return source;
}

static bool is_loopback(const Address *address)
{
    return address->any.sa_family == AF_INET &&
           ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* 0 once connected, EALREADY until it is known, or what went wrong. */
static int check_connect(int fd, const Address *address)
{
    int cause = connect(fd, &address->any, address_size(address)) < 0 ? errno : 0;

    if (cause == EALREADY) {
        Address source = source_of(fd);

        /* If the guest has lost that address, the connection would leave it. */
        return is_loopback(address) || address_same_host(&source, address) ? EALREADY : ENETUNREACH;
    }
    if (cause == 0 && address_port(address) >= FIRST_EPHEMERAL_PORT) {
        Address source = source_of(fd);

        /* TCP lets a socket connect to itself. */
        if (address_same_host(&source, address) && address_port(&source) == address_port(address))
            return ECONNREFUSED;
    }
    return cause;
}

/* Within one kernel, the outcome is nearly always known as soon as connect() returns. */
static int try_connect(Watch *watch, const Address *address)
{
    if (watch->open)
        return watch->writable ? check_connect(watch->fd, address) : EALREADY;

    int fd = address_socket(address);
    if (fd < 0)
        return errno;
    int cause = connect(fd, &address->any, address_size(address)) < 0 ? errno : 0;
    if (cause == EINPROGRESS)
        cause = check_connect(fd, address);
    if (cause == 0 || cause == EALREADY)
        watch_open_socket(watch, fd);
    else
        close(fd);
    return cause;
}

/* False if it has failed for good. */
static bool advance(Stream *stream, Dial *dial, Failure *failure)
{
    Watch *watch = &dial->connection.watch;
    unsigned port = address_port(&dial->addresses[0]);

    while (dial->at < dial->count) {
        Address *address = &dial->addresses[dial->at];
        int cause = try_connect(watch, address);

        if (cause == 0) {
            dial->connected = true;
            connection_begin(stream, watch->fd);
            return true;
        }
        if (cause == EALREADY) {
            watch->writable = false;
            loop_wake_at(dial->deadline);
            return loop_now() < dial->deadline ||
                   fail(failure, "unavailable", "Port %u in the sandbox accepts nothing in %d s",
                        port, DIAL_TIMEOUT_MS / 1000);
        }
        watch_close(watch);
        if (cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOBUFS)
            return fail(failure, "limit_reached", "Cannot connect to port %u in the sandbox: %s",
                        port, strerror(cause));
        if (cause != ECONNREFUSED && address->any.sa_family == AF_INET && !is_loopback(address))
            *address = address_v4(SPARE_ADDRESS, port);
        else
            dial->at++;
    }
    return fail(failure, "not_listening", "Nothing is listening on port %u in the sandbox%s", port,
                dial->localhost ? "" : ", or only on localhost");
}

static void pump(Stream *stream)
{
    Dial *dial = stream->data;
    Failure failure;

    if (!dial->connected && !advance(stream, dial, &failure))
        stream_fail(stream, &failure);
    else if (dial->connected)
        connection_pump(stream);
}

bool dial_start(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = pump, .release = connection_release};
    int64_t port = 0;

    if (!request_get_number(request, "port", 1, UINT16_MAX, &port, failure))
        return false;
    if (port == 0)
        return fail(failure, "invalid_request", "The port is missing");

    Dial *dial = croft_allocate(sizeof *dial);
    dial->localhost = croft_fields_get_flag(request, "localhost");
    dial->deadline = loop_now() + DIAL_TIMEOUT_MS;
    choose_addresses(dial, port);
    stream->handler = &handler;
    stream->data = dial;
    stream->input_wanted = true;
    return true;
}
