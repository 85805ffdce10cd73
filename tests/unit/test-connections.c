/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Mutual TLS between hosts, on a loopback address of the test's own. */
#include <glib/gstdio.h>

#include "cluster/connection.h"
#include "cluster/member/certificate.h"
#include "cluster/membership.h"
#include "cluster/wire.h"
#include "common/vardict.h"
#include "support/suite.h"

/* The sanitizer misreads the thread-local storage of GIO's TLS module, and crashes at the exit. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "intercept_tls_get_addr=0";
}

typedef struct {
    char *certificate, *key, *path;
} Authority;

static Authority ours, theirs;
static char *address;
static GSocketListener *listener;
static CroftCredentials server;

static void make_authority(Authority *authority)
{
    authority->certificate = croft_authority_make(&authority->key, NULL);
    g_close(g_file_open_tmp(NULL, &authority->path, NULL), NULL);
    ck_assert(g_file_set_contents(authority->path, authority->certificate, -1, NULL));
}

static void free_authority(Authority *authority)
{
    g_unlink(authority->path);
    g_free(authority->path);
    g_free(authority->key);
    g_free(authority->certificate);
}

/* It trusts our authority, whoever signed it. With no @signer it has no certificate. */
static CroftCredentials make_credentials(const Authority *signer, const char *name)
{
    g_autofree char *identity =
        signer != NULL ? croft_identity_make(signer->certificate, signer->key, name, address, NULL)
                       : NULL;

    return (CroftCredentials){identity != NULL ? g_tls_certificate_new_from_pem(identity, -1, NULL)
                                               : NULL,
                              g_tls_file_database_new(ours.path, NULL)};
}

static void clear_credentials(CroftCredentials *credentials)
{
    g_clear_object(&credentials->identity);
    g_clear_object(&credentials->authority);
}

static void setup(void)
{
    address =
        g_strdup_printf("127.%d.%d.%d", 1 + (getpid() >> 16), getpid() >> 8 & 255, getpid() & 255);

    g_autoptr(GSocketAddress) local =
        g_inet_socket_address_new_from_string(address, CROFT_CLUSTER_PORT);
    listener = g_socket_listener_new();
    ck_assert(g_socket_listener_add_address(listener, local, G_SOCKET_TYPE_STREAM,
                                            G_SOCKET_PROTOCOL_TCP, NULL, NULL, NULL));
    make_authority(&ours);
    make_authority(&theirs);
    server = make_credentials(&ours, "server");
}

static void teardown(void)
{
    clear_credentials(&server);
    free_authority(&ours);
    free_authority(&theirs);
    g_object_unref(listener);
    g_free(address);
}

static gpointer serve(gpointer unused)
{
    g_autoptr(GSocketConnection) accepted = g_socket_listener_accept(listener, NULL, NULL, NULL);
    g_autoptr(CroftConnection) connection = croft_connection_admit(&server, accepted);
    g_autoptr(GVariant) request = croft_wire_receive(connection->stream, NULL);

    return GINT_TO_POINTER(
        request != NULL &&
        croft_connection_identify(connection, croft_vardict_text(request, "open")) &&
        croft_wire_send(connection->stream, request, NULL));
}

/* Whether each end takes the other for the host that it expects. */
static gboolean connects(const Authority *signer, const char *claimed, const char *expected)
{
    CroftCredentials client = make_credentials(signer, "client");
    GThread *thread = g_thread_new("server", serve, NULL);
    CroftConnection *connection = croft_connection_open(&client, expected, address, NULL);

    ck_assert_ptr_nonnull(connection);

    g_autoptr(GVariant) answer = croft_wire_ask(connection->stream, claimed, NULL, NULL);
    croft_connection_free(connection);
    clear_credentials(&client);
    ck_assert_int_eq(GPOINTER_TO_INT(g_thread_join(thread)), answer != NULL);
    return answer != NULL;
}

START_TEST(members_know_each_other)
{
    ck_assert(connects(&ours, "client", "server"));
}
END_TEST

START_TEST(neither_passes_for_another_member)
{
    ck_assert(!connects(&ours, "other", "server"));
    ck_assert(!connects(&ours, "client", "other"));
}
END_TEST

START_TEST(a_stranger_passes_for_none)
{
    ck_assert(!connects(NULL, "client", "server"));
    ck_assert(!connects(&theirs, "client", "server"));
    clear_credentials(&server);
    server = make_credentials(&theirs, "server");
    ck_assert(!connects(&ours, "client", "server"));
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(setup, teardown, members_know_each_other,
                             neither_passes_for_another_member, a_stranger_passes_for_none)
