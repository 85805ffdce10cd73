/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each direction holds one read's worth, and reads no more until that has been written. */
#include "proxy/hosted/relay.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/socket.h"
#include "proxy/hosted/tls.h"

#define READ_SIZE (128 * 1024)
/* More than one read of the client becomes, so only TLS's own answers to the guest reach it. */
#define UP_MAX (4 * READ_SIZE)

typedef struct {
    int socket;
    CroftAppConnection *connection;
    CroftHostedResponse *response;
    GByteArray *up;   /* for the guest: bytes for its NIC, or records for the channel */
    GByteArray *down; /* bytes for the client */

    gboolean client_is_done; /* nothing more is to be read from it */
    gboolean guest_is_done;  /* the application has closed its side */
    gboolean told_client;    /* that the application has closed its side */
    gboolean stream_is_over;
    gboolean is_acknowledged;    /* the request has reached the guest */
    gboolean guest_write_failed; /* so its EOF may hide a reset */
    GError *failure;             /* reported once what came before it has been passed on */
    CroftAppTls *tls;            /* NULL unless the application serves HTTPS */
    gint64 linger_deadline;      /* 0 while the client is connected */
} Relay;

static gboolean is_tunnel(const Relay *relay)
{
    return relay->response->state == CROFT_RESPONSE_TUNNEL;
}

static gboolean has_nic(const Relay *relay)
{
    return relay->connection->nic.socket >= 0;
}

static int get_guest(const Relay *relay)
{
    return has_nic(relay) ? relay->connection->nic.socket : relay->connection->stream;
}

static void queue_bytes(Relay *relay, const guint8 *bytes, gsize size)
{
    if (has_nic(relay))
        g_byte_array_append(relay->up, bytes, size);
    else
        croft_record_append(relay->up, CROFT_RECORD_DATA, bytes, size);
}

static void queue_for_guest(Relay *relay, const guint8 *bytes, gsize size)
{
    if (relay->tls != NULL)
        g_byte_array_append(relay->tls->plain_up, bytes, size);
    else
        queue_bytes(relay, bytes, size);
}

static gboolean fail_cut(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The connection was cut"));
}

static gboolean take_plain(Relay *relay, const guint8 *bytes, gsize size, GError **error)
{
    return croft_hosted_response_feed(relay->response, bytes, size, relay->down) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The answer is not HTTP"));
}

static gboolean pump_tls(Relay *relay, GError **error)
{
    CroftAppTls *tls = relay->tls;
    gboolean is_open = !tls->is_closed;

    if (!croft_app_tls_pump(tls, error))
        return FALSE;
    if (tls->cipher_up->len > 0)
        queue_bytes(relay, tls->cipher_up->data, tls->cipher_up->len);
    if (tls->plain_down->len > 0 &&
        !take_plain(relay, tls->plain_down->data, tls->plain_down->len, error))
        return FALSE;
    g_byte_array_set_size(tls->cipher_up, 0);
    g_byte_array_set_size(tls->plain_down, 0);
    return !is_open || !tls->is_closed || croft_hosted_response_end(relay->response, relay->down) ||
           fail_cut(error);
}

static gboolean take_bytes(Relay *relay, const guint8 *bytes, gsize size, GError **error)
{
    if (relay->tls == NULL)
        return take_plain(relay, bytes, size, error);
    if (!relay->tls->is_closed)
        g_byte_array_append(relay->tls->cipher_down, bytes, size);
    return pump_tls(relay, error);
}

static gboolean take_record(Relay *relay, const CroftRecord *record, GError **error)
{
    if (record->type == CROFT_RECORD_DATA && !relay->guest_is_done)
        return take_bytes(relay, record->fields.data, record->fields.size, error);
    if (record->type != CROFT_RECORD_EOF && record->type != CROFT_RECORD_END)
        return TRUE;
    relay->guest_is_done = TRUE;
    relay->stream_is_over = record->type == CROFT_RECORD_END;
    return croft_record_check_end(record, error) &&
           (croft_hosted_response_end(relay->response, relay->down) || fail_cut(error));
}

/* -1 if nothing has come yet, and 0 at any kind of end. */
static gssize receive(int fd, guint8 *bytes)
{
    gssize got = recv(fd, bytes, READ_SIZE, MSG_DONTWAIT);

    return got >= 0 || errno == EAGAIN || errno == EINTR ? got : 0;
}

static gboolean read_nic(Relay *relay, guint8 *bytes, GError **error)
{
    gssize got = recv(relay->connection->nic.socket, bytes, READ_SIZE, MSG_DONTWAIT);

    if (got > 0)
        return take_bytes(relay, bytes, got, error);
    if (got < 0)
        return errno == EAGAIN || errno == EINTR || fail_cut(error);
    relay->guest_is_done = TRUE;
    /* A reset is reported once, and a write may have taken the report. */
    return (!relay->guest_write_failed &&
            croft_hosted_response_end(relay->response, relay->down)) ||
           fail_cut(error);
}

static gboolean read_stream(Relay *relay, guint8 *bytes, GError **error)
{
    gssize got = receive(relay->connection->stream, bytes);

    if (got <= 0)
        return got < 0 || fail_cut(error);
    croft_decoder_feed(relay->connection->decoder, bytes, got);
    while (!relay->stream_is_over) {
        g_autoptr(CroftRecord) record = NULL;

        if (!croft_decoder_next(relay->connection->decoder, &record, error))
            return FALSE;
        if (record == NULL)
            break;
        if (!take_record(relay, record, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_client(Relay *relay, guint8 *bytes)
{
    gssize got = receive(relay->socket, bytes);

    if (got > 0)
        queue_for_guest(relay, bytes, got);
    if (got != 0)
        return TRUE;
    if (!has_nic(relay))
        croft_record_append(relay->up, CROFT_RECORD_EOF, NULL, 0);
    else if (is_tunnel(relay))
        relay->connection->is_half_closed = shutdown(relay->connection->nic.socket, SHUT_WR) == 0;
    relay->client_is_done = TRUE;
    return is_tunnel(relay);
}

static gboolean is_finished(const Relay *relay)
{
    gboolean both_closed = has_nic(relay) && relay->guest_is_done && relay->client_is_done;

    return relay->stream_is_over || both_closed || relay->failure != NULL ||
           relay->response->state == CROFT_RESPONSE_COMPLETE;
}

/* The guest's network may have broken since the connection was made. */
static gboolean may_be_stale(const Relay *relay)
{
    return has_nic(relay) && relay->connection->is_reused && !relay->response->has_begun &&
           !relay->is_acknowledged;
}

static int poll_timeout_ms(const Relay *relay)
{
    if (may_be_stale(relay))
        return CROFT_NIC_TIMEOUT_MS;
    if (relay->linger_deadline != 0)
        return (int)MAX((relay->linger_deadline - g_get_monotonic_time()) / 1000, 0);
    return relay->up->len > 0 ? CROFT_RELAY_STALL_SECONDS * 1000 : -1;
}

/* Waits, then reads what there is room for. FALSE if the client is gone. */
static gboolean read_both(Relay *relay, guint8 *bytes)
{
    const CroftAppTls *tls = relay->tls;
    gboolean reads_client =
        !relay->client_is_done && relay->up->len == 0 && (tls == NULL || tls->plain_up->len == 0);
    gboolean reads_guest =
        !is_finished(relay) && relay->down->len == 0 && !(has_nic(relay) && relay->guest_is_done);
    gboolean lingers = relay->linger_deadline != 0;
    /* While the NIC carries the bytes, the stream only signals that the connection is cut. */
    int beside = has_nic(relay) && !is_finished(relay) ? relay->connection->stream : -1;
    struct pollfd fds[3 + CROFT_APP_TLS_POLLED] = {
        {relay->socket}, {get_guest(relay)}, {beside, POLLIN}};

    /* A guest can make TLS answer it, and must not fill our memory that way. */
    if (tls != NULL && !tls->is_closed && (tls->cipher_down->len > 0 || relay->up->len > UP_MAX))
        reads_guest = FALSE;
    croft_app_tls_prepare_poll(is_finished(relay) ? NULL : tls, fds + 3);
    /* Except in a tunnel, the edge half-closes only when the client has left. */
    fds[0].events = (short)((reads_client ? POLLIN : 0) | (relay->down->len > 0 ? POLLOUT : 0) |
                            (is_tunnel(relay) ? 0 : POLLRDHUP));
    fds[1].events = (short)((reads_guest ? POLLIN : 0) | (relay->up->len > 0 ? POLLOUT : 0));
    /* A hang-up is reported whether asked for or not. */
    if (lingers && fds[0].events == 0)
        fds[0].fd = -1;
    if (fds[1].events == 0)
        fds[1].fd = -1;
    if (poll(fds, G_N_ELEMENTS(fds), poll_timeout_ms(relay)) == 0) {
        gboolean was_suspect = may_be_stale(relay);

        relay->is_acknowledged = TRUE;
        return was_suspect && !croft_nic_socket_has_unacknowledged(&relay->connection->nic);
    }

    if ((fds[0].revents & (POLLRDHUP | POLLHUP | POLLERR)) != 0) {
        if (!is_tunnel(relay) || croft_authorization_is_revoked(relay->connection->authorization))
            return FALSE;
        if (!lingers)
            relay->linger_deadline =
                g_get_monotonic_time() + CROFT_RELAY_LINGER_SECONDS * G_TIME_SPAN_SECOND;
    }
    if (reads_guest && fds[1].revents != 0 &&
        !(has_nic(relay) ? read_nic : read_stream)(relay, bytes, &relay->failure))
        relay->response->keeps_alive = FALSE;
    if (fds[2].revents != 0 && relay->failure == NULL)
        fail_cut(&relay->failure);
    return !reads_client || fds[0].revents == 0 || read_client(relay, bytes);
}

static gboolean carry(Relay *relay, GError **error)
{
    guint8 bytes[READ_SIZE];

    do {
        if (relay->tls != NULL && !is_finished(relay))
            pump_tls(relay, &relay->failure);
        /* If a write to the guest fails, its response may still be there to read. */
        if (!croft_socket_drain(get_guest(relay), relay->up))
            relay->client_is_done = relay->guest_write_failed = TRUE;
        if (!croft_socket_drain(relay->socket, relay->down))
            break;
        if (relay->down->len > 0)
            continue;
        if (relay->failure != NULL && relay->response->state != CROFT_RESPONSE_COMPLETE) {
            g_propagate_error(error, g_steal_pointer(&relay->failure));
            return FALSE;
        }
        if (is_finished(relay))
            return TRUE;
        if (relay->guest_is_done && !relay->told_client)
            relay->told_client = shutdown(relay->socket, SHUT_WR) == 0;
    } while (read_both(relay, bytes));
    return fail_cut(error);
}

gboolean croft_relay(int socket, const GByteArray *early, CroftAppConnection *connection,
                     CroftHostedResponse *response, GError **error)
{
    const CroftHostedRequest *request = response->request;
    g_autoptr(GByteArray) up = g_byte_array_new(), down = g_byte_array_new();
    Relay relay = {socket, connection, response, up, down, request->is_replayable};
    g_autoptr(CroftAppTls) tls = connection->is_https ? croft_app_tls_new(error) : NULL;

    if (connection->is_https && tls == NULL)
        return FALSE;
    relay.tls = tls;
    queue_for_guest(&relay, request->forwarded->data, request->forwarded->len);
    if (early->len > 0 && !request->is_replayable)
        queue_for_guest(&relay, early->data, early->len);

    gboolean carried = carry(&relay, error);
    response->keeps_alive &= carried && up->len == 0 && tls == NULL;
    g_clear_error(&relay.failure);
    return carried;
}
