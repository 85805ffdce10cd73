/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Each connection has a thread that moves bytes between OpenSSL and one end of a socket pair. That
 * costs a copy, and leaves all other code with a descriptor that it can poll.
 *
 * Measured on Debian 12, a process that makes one request over loopback uses 10 ms of processor
 * time with this, 13 ms with libcurl 7.88 and 35 ms with GIO 2.74, which loads GnuTLS as a module.
 * Neither gives a descriptor for the clear text, so the thread and dlopen() would stay. And in a
 * sandbox croft loads the image's TLS library, so every image would need the other one.
 */
#include "client/tls.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib/gi18n.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/file.h"
#include "common/paths.h"

#define SONAME "libssl.so." G_STRINGIFY(OPENSSL_SHLIB_VERSION)
#define BUFFER_SIZE (64 * 1024)
#define LOCAL_CA CROFT_STATE_DIR "/edge/ca.pem"
/* A system with this bundle also has a hashed folder, from which only one file need be read. */
#define DEBIAN_BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* clang-format off */
#define FUNCTIONS(F) \
    F(OPENSSL_init_ssl) F(TLS_client_method) F(SSL_CTX_new) F(SSL_CTX_free) F(SSL_CTX_ctrl) \
    F(SSL_CTX_set_verify) F(SSL_CTX_get_cert_store) F(SSL_CTX_load_verify_file) \
    F(SSL_CTX_set_default_verify_dir) F(SSL_CTX_set_default_verify_file) F(BIO_new_mem_buf) \
    F(BIO_free) F(PEM_read_bio_X509) F(X509_STORE_add_cert) F(X509_free) F(SSL_new) F(SSL_free) \
    F(SSL_set_fd) F(SSL_ctrl) F(SSL_set1_host) F(SSL_set_hostflags) F(SSL_connect) F(SSL_read) \
    F(SSL_write) F(SSL_get_error) F(SSL_get_verify_result) F(X509_verify_cert_error_string) \
    F(ERR_get_error) F(ERR_clear_error) F(ERR_reason_error_string)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(DECLARE)
#undef DECLARE
} lib;

static GMutex lock;
static SSL_CTX *context;

typedef struct {
    guint8 bytes[BUFFER_SIZE];
    int start, end;
    short waits_for; /* on the TCP socket */
    gboolean ended;
} Flow;

typedef struct {
    SSL *ssl;
    int tcp, inner;
    Flow up, down;
} Connection;

static void connection_free(Connection *connection)
{
    lib.SSL_free(connection->ssl);
    croft_fd_clear(&connection->tcp);
    croft_fd_clear(&connection->inner);
    g_free(connection);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_free)

static gboolean load_library(GError **error)
{
    void *library = dlopen(SONAME, RTLD_LAZY);
    gboolean found = library != NULL;

#define FIND(name) found = found && (lib.name = dlsym(library, #name)) != NULL;
    FUNCTIONS(FIND)
#undef FIND
    if (!found)
        return croft_fail(error, CROFT_ERROR_INTERNAL,
                          _("https needs OpenSSL's library: install it (%s)"), dlerror());
    /* Our threads may still be running when the process exits. */
    lib.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    return TRUE;
}

static gboolean trust_only(SSL_CTX *new_context, const char *pem, GError **error)
{
    BIO *text = lib.BIO_new_mem_buf(pem, -1);
    int count = 0;

    for (X509 *one; (one = lib.PEM_read_bio_X509(text, NULL, NULL, NULL)) != NULL;) {
        count += lib.X509_STORE_add_cert(lib.SSL_CTX_get_cert_store(new_context), one);
        lib.X509_free(one);
    }
    lib.BIO_free(text);
    return count > 0 || croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                                   _("The CA file is damaged: copy it again"));
}

static void trust_the_system(SSL_CTX *new_context, const CroftEndpoint *endpoint)
{
    g_autofree char *local_ca = croft_path(LOCAL_CA);

    lib.SSL_CTX_set_default_verify_dir(new_context);
    if (g_getenv("SSL_CERT_FILE") != NULL || access(DEBIAN_BUNDLE, F_OK) < 0)
        lib.SSL_CTX_set_default_verify_file(new_context);
    if (croft_endpoint_is_loopback(endpoint))
        lib.SSL_CTX_load_verify_file(new_context, local_ca);
}

static SSL_CTX *context_new(const CroftEndpoint *endpoint, GError **error)
{
    if (!load_library(error))
        return NULL;

    SSL_CTX *new_context = lib.SSL_CTX_new(lib.TLS_client_method());
    if (new_context == NULL) {
        croft_fail(error, CROFT_ERROR_INTERNAL, _("OpenSSL does not start: check openssl.cnf"));
        return NULL;
    }
    lib.SSL_CTX_ctrl(new_context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL);
    lib.SSL_CTX_set_verify(new_context, SSL_VERIFY_PEER, NULL);
    if (endpoint->ca == NULL)
        trust_the_system(new_context, endpoint);
    else if (!trust_only(new_context, endpoint->ca, error))
        g_clear_pointer(&new_context, lib.SSL_CTX_free);
    return new_context;
}

/* The event for which a call that returned @result waits, or 0 if the connection is over. */
static short wanted_event(SSL *ssl, int result)
{
    int cause = lib.SSL_get_error(ssl, result);

    if (cause == SSL_ERROR_WANT_READ)
        return POLLIN;
    return cause == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
}

static gboolean fail_handshake(const CroftEndpoint *endpoint, SSL *ssl, GError **error)
{
    long verification = lib.SSL_get_verify_result(ssl);
    const char *reason = lib.ERR_reason_error_string(lib.ERR_get_error());

    if (verification != X509_V_OK)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("The certificate of %s is not trusted (%s): check the host's name, or "
                            "give its CA with croft login --ca or CROFT_CA_FILE"),
                          endpoint->url, lib.X509_verify_cert_error_string(verification));
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("Cannot speak TLS with %s (%s): check the scheme and the port"),
                      endpoint->url, reason != NULL ? reason : _("no answer"));
}

static gboolean handshake(const CroftEndpoint *endpoint, Connection *connection, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + CROFT_TLS_HANDSHAKE_SECONDS * G_TIME_SPAN_SECOND;
    SSL *ssl = connection->ssl = lib.SSL_new(context);

    /* SSL_set1_host() takes an IP address too. */
    if (ssl == NULL || !lib.SSL_set_fd(ssl, connection->tcp) ||
        !lib.SSL_set1_host(ssl, endpoint->host))
        return croft_fail(error, CROFT_ERROR_INTERNAL, _("OpenSSL cannot make a connection"));
    lib.SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!g_hostname_is_ip_address(endpoint->host))
        lib.SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, endpoint->host);

    for (;;) {
        lib.ERR_clear_error();

        int result = lib.SSL_connect(ssl);
        if (result == 1)
            return TRUE;

        short event = wanted_event(ssl, result);
        gint64 left = deadline - g_get_monotonic_time();
        if (event == 0 || left <= 0)
            return fail_handshake(endpoint, ssl, error);
        poll(&(struct pollfd){connection->tcp, event}, 1, (int)(left / 1000) + 1);
    }
}

static void note_stall(Connection *connection, Flow *flow, int result)
{
    flow->waits_for = wanted_event(connection->ssl, result);
    flow->ended = flow->waits_for == 0;
}

/* Both return whether anything moved. */
static gboolean move_up(Connection *connection)
{
    Flow *flow = &connection->up;

    flow->waits_for = 0;
    if (flow->end == 0) {
        gssize n = read(connection->inner, flow->bytes, BUFFER_SIZE);

        if (n <= 0)
            return FALSE;
        flow->end = (int)n;
    }
    lib.ERR_clear_error();

    int result = lib.SSL_write(connection->ssl, flow->bytes, flow->end);
    if (result > 0)
        flow->end = 0;
    else
        note_stall(connection, flow, result);
    /* Further writes fail, but the server's last response can still be read. */
    if (flow->ended)
        shutdown(connection->inner, SHUT_RD);
    return result > 0;
}

static gboolean move_down(Connection *connection)
{
    Flow *flow = &connection->down;

    flow->waits_for = 0;
    if (flow->start == flow->end) {
        flow->start = flow->end = 0;
        while (!flow->ended && flow->waits_for == 0 && flow->end < BUFFER_SIZE) {
            lib.ERR_clear_error();

            int n = lib.SSL_read(connection->ssl, flow->bytes + flow->end, BUFFER_SIZE - flow->end);
            if (n > 0)
                flow->end += n;
            else
                note_stall(connection, flow, n);
        }
    }
    if (flow->end == 0)
        return FALSE;

    gssize sent = write(connection->inner, flow->bytes + flow->start, flow->end - flow->start);
    flow->start += (int)MAX(sent, 0);
    flow->waits_for = 0;
    return sent > 0;
}

static gpointer pump(gpointer data)
{
    g_autoptr(Connection) connection = data;
    Flow *up = &connection->up, *down = &connection->down;

    for (;;) {
        gboolean moved = !up->ended && move_up(connection);

        moved |= move_down(connection);
        if (down->ended && down->start == down->end)
            return NULL;

        short outer = (short)(up->waits_for | down->waits_for);
        struct pollfd watched[] = {
            {connection->inner,
             (short)((up->end == 0 ? POLLIN : 0) | (down->start < down->end ? POLLOUT : 0))},
            {outer != 0 ? connection->tcp : -1, outer},
        };
        poll(watched, G_N_ELEMENTS(watched), moved ? 0 : -1);
        if (watched[0].revents & (POLLHUP | POLLERR))
            return NULL;
    }
}

static int start(const CroftEndpoint *endpoint, int tcp, GError **error)
{
    g_autoptr(Connection) connection = g_new0(Connection, 1);
    int ends[2];

    connection->tcp = tcp;
    connection->inner = -1;
    if (!handshake(endpoint, connection, error))
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0) {
        croft_fail_errno(error, _("Cannot make a socket"));
        return -1;
    }
    connection->inner = ends[1];

    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);

    croft_autofd int outer = ends[0];
    GThread *thread = g_thread_try_new("tls", pump, connection, error);
    if (thread == NULL)
        return -1;
    connection = NULL;
    g_thread_unref(thread);
    return g_steal_fd(&outer);
}

int croft_tls_start(const CroftEndpoint *endpoint, int tcp, GError **error)
{
    croft_autofd int held = tcp;
    sigset_t broken_pipe, before;

    g_mutex_lock(&lock);
    if (context == NULL)
        context = context_new(endpoint, error);

    gboolean is_ready = context != NULL;
    g_mutex_unlock(&lock);
    if (!is_ready)
        return -1;

    /* OpenSSL writes without MSG_NOSIGNAL, and the new thread must take none of our signals. */
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);

    int clear = start(endpoint, g_steal_fd(&held), error);
    sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return clear;
}
