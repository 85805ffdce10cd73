/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each direction holds one read's worth, and reads no more until that has been written. */
#include "proxy/relay.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/socket.h"

#define READ_SIZE (128 * 1024)

typedef struct {
    int socket;
    CroftDial *dial;
    CroftAnswer *answer;
    GByteArray *up;   /* records for the guest */
    GByteArray *down; /* bytes for the visitor */

    gboolean visitor_is_done; /* nothing more is to be read from it */
    gboolean guest_is_done;   /* the application has closed its side */
    gboolean told_visitor;    /* of that */
    gboolean stream_is_over;
    GError *failure;        /* reported once what came before it has been passed on */
    gint64 linger_deadline; /* 0 while the visitor is there */
} Relay;

static gboolean is_tunnel(const Relay *relay)
{
    return relay->answer->state == CROFT_ANSWER_TUNNEL;
}

static gboolean fail_cut(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The connection was cut"));
}

static gboolean take_record(Relay *relay, const CroftRecord *record, GError **error)
{
    if (record->type == CROFT_RECORD_DATA && !relay->guest_is_done)
        return croft_answer_feed(relay->answer, record->fields.data, record->fields.size,
                                 relay->down) ||
               croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The answer is not HTTP"));
    if (record->type != CROFT_RECORD_EOF && record->type != CROFT_RECORD_END)
        return TRUE;
    relay->guest_is_done = TRUE;
    relay->stream_is_over = record->type == CROFT_RECORD_END;
    return croft_record_check_end(record, error) &&
           (croft_answer_end(relay->answer, relay->down) || fail_cut(error));
}

/* -1 if nothing has come yet, and 0 at any kind of end. */
static gssize receive(int fd, guint8 *bytes)
{
    gssize got = recv(fd, bytes, READ_SIZE, MSG_DONTWAIT);

    return got >= 0 || errno == EAGAIN || errno == EINTR ? got : 0;
}

static gboolean read_guest(Relay *relay, guint8 *bytes, GError **error)
{
    gssize got = receive(relay->dial->stream, bytes);

    if (got <= 0)
        return got < 0 || fail_cut(error);
    croft_decoder_feed(relay->dial->decoder, bytes, got);
    while (!relay->stream_is_over) {
        g_autoptr(CroftRecord) record = NULL;

        if (!croft_decoder_next(relay->dial->decoder, &record, error))
            return FALSE;
        if (record == NULL)
            break;
        if (!take_record(relay, record, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_visitor(Relay *relay, guint8 *bytes)
{
    gssize got = receive(relay->socket, bytes);

    if (got > 0)
        croft_record_append(relay->up, CROFT_RECORD_DATA, bytes, got);
    if (got != 0)
        return TRUE;
    croft_record_append(relay->up, CROFT_RECORD_EOF, NULL, 0);
    relay->visitor_is_done = TRUE;
    return is_tunnel(relay);
}

static gboolean is_finished(const Relay *relay)
{
    return relay->stream_is_over || relay->failure != NULL ||
           relay->answer->state == CROFT_ANSWER_COMPLETE;
}

static int patience_ms(const Relay *relay)
{
    if (relay->linger_deadline != 0)
        return (int)MAX((relay->linger_deadline - g_get_monotonic_time()) / 1000, 0);
    return relay->up->len > 0 ? CROFT_RELAY_STALL_SECONDS * 1000 : -1;
}

/* Waits, then reads what there is room for. FALSE if the visitor is gone. */
static gboolean read_both(Relay *relay, guint8 *bytes)
{
    gboolean reads_visitor = !relay->visitor_is_done && relay->up->len == 0;
    gboolean reads_guest = !is_finished(relay) && relay->down->len == 0;
    gboolean lingers = relay->linger_deadline != 0;
    struct pollfd both[] = {{relay->socket}, {relay->dial->stream}};

    /* The edge closes its side of anything but a tunnel only when the visitor has left. */
    both[0].events = (short)((reads_visitor ? POLLIN : 0) | (relay->down->len > 0 ? POLLOUT : 0) |
                             (is_tunnel(relay) ? 0 : POLLRDHUP));
    both[1].events = (short)((reads_guest ? POLLIN : 0) | (relay->up->len > 0 ? POLLOUT : 0));
    /* A hang-up is reported whether asked for or not. */
    if (lingers && both[0].events == 0)
        both[0].fd = -1;
    if (both[1].events == 0)
        both[1].fd = -1;
    if (poll(both, G_N_ELEMENTS(both), patience_ms(relay)) == 0)
        return FALSE;

    if ((both[0].revents & (POLLRDHUP | POLLHUP | POLLERR)) != 0) {
        if (!is_tunnel(relay) || croft_permit_is_revoked(relay->dial->permit))
            return FALSE;
        if (!lingers)
            relay->linger_deadline =
                g_get_monotonic_time() + CROFT_RELAY_LINGER_SECONDS * G_TIME_SPAN_SECOND;
    }
    if (reads_guest && both[1].revents != 0 && !read_guest(relay, bytes, &relay->failure))
        relay->answer->keeps_alive = FALSE;
    return !reads_visitor || both[0].revents == 0 || read_visitor(relay, bytes);
}

static gboolean carry(Relay *relay, GError **error)
{
    guint8 bytes[READ_SIZE];

    do {
        /* If the guest takes no more, its reason is still to be read. */
        if (!croft_socket_drain(relay->dial->stream, relay->up))
            relay->visitor_is_done = TRUE;
        if (!croft_socket_drain(relay->socket, relay->down))
            break;
        if (relay->down->len > 0)
            continue;
        if (relay->failure != NULL && relay->answer->state != CROFT_ANSWER_COMPLETE) {
            g_propagate_error(error, g_steal_pointer(&relay->failure));
            return FALSE;
        }
        if (is_finished(relay))
            return TRUE;
        if (relay->guest_is_done && !relay->told_visitor)
            relay->told_visitor = shutdown(relay->socket, SHUT_WR) == 0;
    } while (read_both(relay, bytes));
    return fail_cut(error);
}

gboolean croft_relay(int socket, const GByteArray *early, CroftDial *dial, CroftAnswer *answer,
                     GError **error)
{
    const CroftRequest *request = answer->request;
    g_autoptr(GByteArray) up = g_byte_array_new(), down = g_byte_array_new();
    Relay relay = {socket, dial, answer, up, down, request->is_repeatable};

    croft_record_append(up, CROFT_RECORD_DATA, request->forwarded->data, request->forwarded->len);
    if (early->len > 0 && !request->is_repeatable)
        croft_record_append(up, CROFT_RECORD_DATA, early->data, early->len);

    gboolean carried = carry(&relay, error);
    answer->keeps_alive &= carried && up->len == 0;
    g_clear_error(&relay.failure);
    return carried;
}
