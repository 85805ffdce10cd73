/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * GIO speaks TLS only over a stream, so it gets one end of a socket pair, and the ciphertext is
 * moved through the other. Its handshake blocks, and has a thread of its own.
 */
#include "proxy/hosted/tls.h"

#include <gio/gio.h>
#include <glib/gi18n.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/socket.h"

#define READ_SIZE (16 * 1024)

typedef struct {
    CroftAppTls buffers;
    GSocket *inner;
    GIOStream *connection;
    int outer;
    GThread *handshake; /* NULL once it has been joined */
    int handshake_done; /* an eventfd */
} Tls;

static gboolean accept_any(void)
{
    return TRUE;
}

static gpointer shake_hands(gpointer data)
{
    Tls *tls = data;

    g_socket_set_timeout(tls->inner, CROFT_APP_TLS_HANDSHAKE_SECONDS);
    gboolean done = g_tls_connection_handshake(G_TLS_CONNECTION(tls->connection), NULL, NULL);
    g_socket_set_timeout(tls->inner, 0);
    eventfd_write(tls->handshake_done, 1);
    return GINT_TO_POINTER(done);
}

static gboolean begin(Tls *tls, GError **error)
{
    int pair[2];

    if (tls->handshake_done < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return croft_fail_errno(error, _("Cannot make a socket"));
    tls->outer = pair[0];
    if ((tls->inner = g_socket_new_from_fd(pair[1], error)) == NULL)
        return FALSE;

    g_autoptr(GSocketConnection) base = g_socket_connection_factory_create_connection(tls->inner);
    /* g_tls_client_connection_new() would first read all of the system's certificates. */
    tls->connection =
        g_initable_new(g_tls_backend_get_client_connection_type(g_tls_backend_get_default()), NULL,
                       error, "base-io-stream", base, "database", NULL, NULL);
    if (tls->connection == NULL)
        return FALSE;
    g_signal_connect(tls->connection, "accept-certificate", G_CALLBACK(accept_any), NULL);
    tls->handshake = g_thread_try_new("handshake", shake_hands, tls, error);
    return tls->handshake != NULL;
}

CroftAppTls *croft_app_tls_new(GError **error)
{
    Tls made = {{g_byte_array_new(), g_byte_array_new(), g_byte_array_new(), g_byte_array_new()},
                .outer = -1,
                .handshake_done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    g_autoptr(CroftAppTls) tls = g_memdup2(&made, sizeof made);

    return begin((Tls *)tls, error) ? g_steal_pointer(&tls) : NULL;
}

void croft_app_tls_free(CroftAppTls *buffers)
{
    Tls *tls = (Tls *)buffers;

    /* First, so that neither the handshake nor GIO's close can wait. */
    if (tls->outer >= 0)
        close(tls->outer);
    if (tls->handshake != NULL)
        g_thread_join(tls->handshake);
    if (tls->handshake_done >= 0)
        close(tls->handshake_done);
    g_clear_object(&tls->connection);
    g_clear_object(&tls->inner);
    g_byte_array_unref(buffers->plain_up);
    g_byte_array_unref(buffers->cipher_down);
    g_byte_array_unref(buffers->cipher_up);
    g_byte_array_unref(buffers->plain_down);
    g_free(tls);
}

static gboolean fail_tls(GError **error)
{
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("The application does not speak TLS"));
}

/* Returns whether any bytes moved. */
static gboolean move_ciphertext(Tls *tls)
{
    CroftAppTls *buffers = &tls->buffers;
    guint down = buffers->cipher_down->len, up = buffers->cipher_up->len;

    croft_socket_drain(tls->outer, buffers->cipher_down);
    croft_socket_fill(tls->outer, buffers->cipher_up);
    return down != buffers->cipher_down->len || up != buffers->cipher_up->len;
}

/* Both return how many bytes they moved, or -1 with @cause. */

static gssize encrypt_some(Tls *tls, GError **cause)
{
    GByteArray *plain = tls->buffers.plain_up;
    GOutputStream *stream = g_io_stream_get_output_stream(tls->connection);
    gssize size = plain->len > 0
                      ? g_pollable_stream_write(stream, plain->data, plain->len, FALSE, NULL, cause)
                      : 0;

    if (size > 0)
        g_byte_array_remove_range(plain, 0, size);
    return size;
}

static gssize decrypt_some(Tls *tls, GError **cause)
{
    guint8 bytes[READ_SIZE];
    gssize size = g_pollable_stream_read(g_io_stream_get_input_stream(tls->connection), bytes,
                                         sizeof bytes, FALSE, NULL, cause);

    if (size > 0)
        g_byte_array_append(tls->buffers.plain_down, bytes, size);
    tls->buffers.is_closed = size == 0;
    return size;
}

static gboolean is_fatal(const GError *cause)
{
    return cause != NULL && !g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);
}

gboolean croft_app_tls_pump(CroftAppTls *buffers, GError **error)
{
    Tls *tls = (Tls *)buffers;
    eventfd_t count;

    if (tls->handshake != NULL && eventfd_read(tls->handshake_done, &count) < 0) {
        move_ciphertext(tls);
        return TRUE;
    }
    if (tls->handshake != NULL && g_thread_join(g_steal_pointer(&tls->handshake)) == NULL)
        return fail_tls(error);
    for (gboolean moved = TRUE; moved;) {
        g_autoptr(GError) up = NULL, down = NULL;

        moved = move_ciphertext(tls);
        moved |= encrypt_some(tls, &up) > 0;
        moved |= !buffers->is_closed && decrypt_some(tls, &down) > 0;
        if (is_fatal(up) || is_fatal(down))
            return fail_tls(error);
    }
    return TRUE;
}

void croft_app_tls_prepare_poll(const CroftAppTls *buffers, struct pollfd fds[CROFT_APP_TLS_POLLED])
{
    const Tls *tls = (const Tls *)buffers;
    gboolean is_shaking = tls != NULL && tls->handshake != NULL;

    fds[0] = (struct pollfd){is_shaking ? tls->handshake_done : -1, POLLIN};
    fds[1] = (struct pollfd){is_shaking ? tls->outer : -1, POLLIN};
    if (is_shaking && buffers->cipher_down->len > 0)
        fds[1].events |= POLLOUT;
}
