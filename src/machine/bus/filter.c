/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/filter.h"

#include <errno.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"
#include "machine/bus/measure.h"

/* The kernel's limit for one send. */
#define FDS_MAX 253
#define AUTH_LINE_MAX 512
#define TYPE_OFFSET 1
#define FLAGS_OFFSET 2

struct CroftBusFilter {
    GIOStream *stream; /* to the bus */
    int outer, inner;  /* that stream's socket, and our end of GDBus's */
    GThread *incoming, *outgoing;
    GDBusConnection *bus; /* atomic */
};

typedef struct {
    guint8 *bytes;
    gsize size;
    int fds[FDS_MAX];
    gsize n_fds;
} Message;

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(FDS_MAX * sizeof(int))];
} Control;

static void message_clear(Message *message)
{
    g_free(message->bytes);
    for (gsize i = 0; i < message->n_fds; i++)
        close(message->fds[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)

/* Reads until the message has @size bytes and no further, so that descriptors stay with it. */
static gboolean receive(int socket, Message *message, gsize size)
{
    message->bytes = g_realloc(message->bytes, size);
    while (message->size < size) {
        Control control;
        struct iovec rest = {message->bytes + message->size, size - message->size};
        struct msghdr header = {
            .msg_iov = &rest,
            .msg_iovlen = 1,
            .msg_control = &control,
            .msg_controllen = CMSG_LEN((FDS_MAX - message->n_fds) * sizeof(int)),
        };
        gssize got = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);

        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return FALSE;
        message->size += got;

        struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
        if (rights != NULL && rights->cmsg_type == SCM_RIGHTS) {
            memcpy(message->fds + message->n_fds, CMSG_DATA(rights),
                   rights->cmsg_len - CMSG_LEN(0));
            message->n_fds += (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        }
    }
    return TRUE;
}

static gboolean receive_message(int socket, Message *message)
{
    if (!receive(socket, message, CROFT_BUS_PREFIX_BYTES))
        return FALSE;

    gssize size = g_dbus_message_bytes_needed(message->bytes, message->size, NULL);
    return size > 0 && receive(socket, message, size);
}

static gboolean send_message(int socket, const Message *message)
{
    for (gsize done = 0; done < message->size;) {
        gsize fds_size = done == 0 ? message->n_fds * sizeof(int) : 0;
        Control control = {.bytes = {0}};
        struct iovec rest = {message->bytes + done, message->size - done};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};

        if (fds_size > 0) {
            control.header = (struct cmsghdr){CMSG_LEN(fds_size), SOL_SOCKET, SCM_RIGHTS};
            memcpy(control.bytes + CMSG_LEN(0), message->fds, fds_size);
            header.msg_control = &control;
            header.msg_controllen = CMSG_SPACE(fds_size);
        }

        gssize sent = sendmsg(socket, &header, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return FALSE;
        done += MAX(sent, 0);
    }
    return TRUE;
}

/* Authentication comes first, in lines of text. Sets @is_last after the line that starts so. */
static gboolean relay_line(int from, int to, const char *last, gboolean *is_last)
{
    g_auto(Message) line = {0};

    do {
        if (line.size == AUTH_LINE_MAX || !receive(from, &line, line.size + 1))
            return FALSE;
    } while (line.bytes[line.size - 1] != '\n');
    *is_last = line.size > strlen(last) && memcmp(line.bytes, last, strlen(last)) == 0;
    return send_message(to, &line);
}

static void refuse(CroftBusFilter *filter, const Message *call, const CroftBusMeasure *measure)
{
    GDBusConnection *bus = g_atomic_pointer_get(&filter->bus);

    if (bus == NULL || measure->sender == NULL ||
        call->bytes[TYPE_OFFSET] != G_DBUS_MESSAGE_TYPE_METHOD_CALL ||
        (call->bytes[FLAGS_OFFSET] & G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED))
        return;

    g_autoptr(GError) error =
        g_error_new(CROFT_ERROR, CROFT_ERROR_TOO_LARGE,
                    _("The call has more than %d values, or more than %d entries in its maps"),
                    CROFT_BUS_VALUES_MAX, CROFT_BUS_VALUES_MAX / (CROFT_BUS_ENTRY_VALUES + 2));
    g_autofree char *name = g_dbus_error_encode_gerror(error);
    g_autoptr(GDBusMessage) reply = g_dbus_message_new();

    g_dbus_message_set_message_type(reply, G_DBUS_MESSAGE_TYPE_ERROR);
    g_dbus_message_set_destination(reply, measure->sender);
    g_dbus_message_set_reply_serial(reply, measure->serial);
    g_dbus_message_set_error_name(reply, name);
    g_dbus_message_set_body(reply, g_variant_new("(s)", error->message));
    g_dbus_connection_send_message(bus, reply, G_DBUS_SEND_MESSAGE_FLAGS_NONE, NULL, NULL);
}

static gboolean admit(CroftBusFilter *filter, const Message *message)
{
    CroftBusMeasure measure;

    /* The bus delivers only those replies that we asked for. */
    if (message->bytes[TYPE_OFFSET] == G_DBUS_MESSAGE_TYPE_METHOD_RETURN ||
        message->bytes[TYPE_OFFSET] == G_DBUS_MESSAGE_TYPE_ERROR ||
        (croft_bus_measure(message->bytes, message->size, &measure) &&
         measure.values <= CROFT_BUS_VALUES_MAX))
        return TRUE;
    refuse(filter, message, &measure);
    return FALSE;
}

/* @last_line ends this direction's part in the authentication. */
static void relay(CroftBusFilter *filter, int from, int to, const char *last_line)
{
    gboolean is_open = TRUE, has_begun = FALSE;

    while (is_open && !has_begun)
        is_open = relay_line(from, to, last_line, &has_begun);
    while (is_open) {
        g_auto(Message) message = {0};

        is_open =
            receive_message(from, &message) &&
            ((from == filter->outer && !admit(filter, &message)) || send_message(to, &message));
    }
    shutdown(to, SHUT_WR);
}

static gpointer relay_incoming(gpointer data)
{
    CroftBusFilter *filter = data;

    relay(filter, filter->outer, filter->inner, "AGREE_UNIX_FD");
    return NULL;
}

static gpointer relay_outgoing(gpointer data)
{
    CroftBusFilter *filter = data;

    relay(filter, filter->inner, filter->outer, "BEGIN");
    return NULL;
}

/* Takes @fd. */
static GDBusConnection *connect_over(int fd, GError **error)
{
    g_autoptr(GSocket) socket = g_socket_new_from_fd(fd, error);
    g_autoptr(GSocketConnection) stream =
        socket != NULL ? g_socket_connection_factory_create_connection(socket) : NULL;

    if (stream == NULL)
        return NULL;
    return g_dbus_connection_new_sync(G_IO_STREAM(stream), NULL,
                                      G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT |
                                          G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION,
                                      NULL, NULL, error);
}

CroftBusFilter *croft_bus_filter_new(GError **error)
{
    g_autofree char *address = g_dbus_address_get_for_bus_sync(G_BUS_TYPE_SYSTEM, NULL, error);
    g_autoptr(GIOStream) stream =
        address != NULL ? g_dbus_address_get_stream_sync(address, NULL, NULL, error) : NULL;
    int ends[2];

    if (stream == NULL)
        return NULL;

    int outer = g_socket_get_fd(g_socket_connection_get_socket(G_SOCKET_CONNECTION(stream)));
    if (!g_unix_set_fd_nonblocking(outer, FALSE, error))
        return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        croft_fail_errno(error, _("Cannot make a socket"));
        return NULL;
    }

    g_autoptr(CroftBusFilter) filter = g_new(CroftBusFilter, 1);
    *filter = (CroftBusFilter){g_steal_pointer(&stream), outer, ends[0]};
    filter->incoming = g_thread_new("bus-in", relay_incoming, filter);
    filter->outgoing = g_thread_new("bus-out", relay_outgoing, filter);

    GDBusConnection *bus = connect_over(ends[1], error);
    if (bus == NULL)
        return NULL;
    g_dbus_connection_set_exit_on_close(bus, TRUE);
    g_atomic_pointer_set(&filter->bus, bus);
    return g_steal_pointer(&filter);
}

GDBusConnection *croft_bus_filter_bus(CroftBusFilter *filter)
{
    return filter->bus;
}

void croft_bus_filter_free(CroftBusFilter *filter)
{
    if (filter->bus != NULL) {
        g_dbus_connection_set_exit_on_close(filter->bus, FALSE);
        g_dbus_connection_flush_sync(filter->bus, NULL, NULL);
    }
    shutdown(filter->inner, SHUT_RDWR);
    g_thread_join(filter->outgoing);
    shutdown(filter->outer, SHUT_RD);
    g_thread_join(filter->incoming);
    g_clear_object(&filter->bus);
    g_object_unref(filter->stream);
    close(filter->inner);
    g_free(filter);
}
