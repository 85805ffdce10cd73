/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/pool.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include "common/socket.h"

#define SWEEP_MS 250

struct CroftAppPool {
    CroftProxyAccess *access;
    GMutex lock;
    GHashTable *idle;     /* from a subdomain to a GPtrArray of CroftAppConnection, oldest first */
    GHashTable *unusable; /* from a subdomain and port to when the NIC is tried again */
    guint sweeper;
};

void croft_app_connection_free(CroftAppConnection *connection)
{
    croft_authorization_free(connection->authorization);
    croft_decoder_free(connection->decoder);
    g_strfreev(connection->tokens);
    g_free(connection->host_header);
    croft_nic_socket_close(&connection->nic, connection->is_half_closed);
    close(connection->stream);
    g_free(connection);
}

CroftAppPool *croft_app_pool_new(CroftProxyAccess *access)
{
    CroftAppPool *pool = g_new0(CroftAppPool, 1);

    pool->access = access;
    g_mutex_init(&pool->lock);
    pool->idle =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    pool->unusable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return pool;
}

void croft_app_pool_free(CroftAppPool *pool)
{
    g_clear_handle_id(&pool->sweeper, g_source_remove);
    g_hash_table_unref(pool->idle);
    g_hash_table_unref(pool->unusable);
    g_mutex_clear(&pool->lock);
    g_free(pool);
}

guint croft_app_pool_count_idle(CroftAppPool *pool)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    g_autoptr(GList) lists = g_hash_table_get_values(pool->idle);
    guint count = 0;

    for (GList *each = lists; each != NULL; each = each->next)
        count += ((GPtrArray *)each->data)->len;
    return count;
}

/* Closing at once would reset the connection, which servers log as an error. */
static void half_close(CroftAppConnection *connection)
{
    guint8 record[CROFT_RECORD_HEADER_SIZE];

    croft_record_header_write(record, CROFT_RECORD_EOF, 0);
    if (!connection->is_half_closed && connection->nic.socket >= 0)
        shutdown(connection->nic.socket, SHUT_WR);
    else if (!connection->is_half_closed)
        croft_socket_send_all(connection->stream, record, sizeof record, 0);
    connection->is_half_closed = TRUE;
}

static gboolean sweep_one(gpointer subdomain, gpointer value, gpointer unused)
{
    GPtrArray *list = value;
    gint64 now = g_get_monotonic_time();

    for (guint i = list->len; i-- > 0;) {
        CroftAppConnection *connection = list->pdata[i];

        if (now - connection->idle_since > 2 * CROFT_APP_POOL_IDLE_SPAN)
            g_ptr_array_remove_index(list, i);
        else if (now - connection->idle_since > CROFT_APP_POOL_IDLE_SPAN)
            half_close(connection);
    }
    return list->len == 0;
}

static gboolean sweep(gpointer data)
{
    CroftAppPool *pool = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);

    g_hash_table_foreach_remove(pool->idle, sweep_one, NULL);
    if (g_hash_table_size(pool->idle) == 0)
        pool->sweeper = 0;
    return pool->sweeper != 0;
}

static GVariant *make_parameters(const CroftHostedRequest *request, gboolean with_nic)
{
    GVariantDict options;

    g_variant_dict_init(&options, NULL);
    g_variant_dict_insert(&options, "port", "u", request->port);
    g_variant_dict_insert(&options, "tokens", "^as", request->tokens->pdata);
    if (with_nic)
        g_variant_dict_insert(&options, "card", "b", TRUE);
    return g_variant_new("(s@a{sv})", request->subdomain, g_variant_dict_end(&options));
}

static char *port_key(const CroftHostedRequest *request)
{
    return g_strdup_printf("%s-%u", request->subdomain, request->port);
}

static gboolean may_try_nic(CroftAppPool *pool, const CroftHostedRequest *request)
{
    g_autofree char *name = port_key(request);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    const gint64 *until = g_hash_table_lookup(pool->unusable, name);

    return until == NULL || *until < g_get_monotonic_time();
}

/* Returns whether the NIC is ready. */
static gboolean record_outcome(CroftAppPool *pool, const CroftHostedRequest *request,
                               CroftNicOutcome outcome)
{
    gint64 until = g_get_monotonic_time() + CROFT_APP_POOL_CHANNEL_SPAN;

    if (outcome != CROFT_NIC_UNUSABLE)
        return outcome == CROFT_NIC_READY;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    if (g_hash_table_size(pool->unusable) >= CROFT_APP_POOL_CHANNEL_PORTS_MAX)
        g_hash_table_remove_all(pool->unusable);
    g_hash_table_insert(pool->unusable, port_key(request), g_memdup2(&until, sizeof until));
    return FALSE;
}

/* On any failure the stream is used instead, and the agent reports what is wrong with the port. */
static void connect_nic(CroftAppPool *pool, const CroftHostedRequest *request,
                        CroftAppConnection *connection, int socket)
{
    if (!record_outcome(pool, request,
                        croft_nic_socket_connect(&connection->nic, connection->stream, socket)))
        croft_nic_socket_close(&connection->nic, FALSE);
}

/* Some servers take one connection at a time, and would wait on an idle one. */
static void close_idle(CroftAppPool *pool, const CroftHostedRequest *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    GPtrArray *list = g_hash_table_lookup(pool->idle, request->subdomain);

    for (guint i = 0; list != NULL && i < list->len; i++) {
        CroftAppConnection *connection = list->pdata[i];

        if (connection->port == request->port)
            half_close(connection);
    }
}

CroftAppConnection *croft_app_pool_open(CroftAppPool *pool, const CroftHostedRequest *request,
                                        int socket, GError **error)
{
    CroftProxyAccess *access = pool->access;
    gboolean with_nic = may_try_nic(pool, request);
    guint64 generation = croft_authorizations_generation(access->authorizations);
    CroftAuthorizerFds fds;
    g_autoptr(GVariant) decision = croft_authorizer_call(
        access->authorizer, "OpenVisit", make_parameters(request, with_nic), socket, &fds, error);
    const char *address = "";

    if (decision == NULL)
        return NULL;
    close_idle(pool, request);

    CroftAppConnection connection = {
        fds.stream,
        {fds.nic, {AF_INET, g_htons(request->port)}},
        croft_decoder_new(),
        croft_authorization_new(access->authorizations, generation, decision, "CheckVisit",
                                make_parameters(request, FALSE), socket),
        request->port,
        g_strdupv((char **)request->tokens->pdata),
        g_get_monotonic_time(),
    };
    g_variant_lookup(decision, "address", "&s", &address);
    g_variant_lookup(decision, "hostHeader", "s", &connection.host_header);
    g_variant_lookup(decision, "https", "b", &connection.is_https);
    g_variant_lookup(decision, "remote", "b", &connection.is_remote);

    gboolean is_offered =
        fds.nic >= 0 && inet_pton(AF_INET, address, &connection.nic.address.sin_addr) == 1;
    if (with_nic && !connection.is_remote &&
        record_outcome(pool, request,
                       is_offered ? croft_nic_socket_await_link(connection.stream, socket)
                                  : CROFT_NIC_UNUSABLE))
        connect_nic(pool, request, &connection, socket);
    else
        croft_nic_socket_close(&connection.nic, FALSE);
    return g_memdup2(&connection, sizeof connection);
}

/* In constant time, so that timing does not tell how much of a guessed token was right. */
static gboolean has_same_tokens(const CroftAppConnection *connection, const GPtrArray *tokens)
{
    guint8 difference = 0;

    if (g_strv_length(connection->tokens) != tokens->len)
        return FALSE;
    for (guint i = 0; i < tokens->len; i++) {
        const char *known = connection->tokens[i], *shown = tokens->pdata[i];
        gsize length = strlen(known);

        if (strlen(shown) != length)
            return FALSE;
        for (gsize j = 0; j < length; j++)
            difference |= known[j] ^ shown[j];
    }
    return difference == 0;
}

static gboolean is_within_reuse_span(const CroftAppConnection *connection)
{
    return g_get_monotonic_time() - connection->opened_at < CROFT_APP_POOL_REUSE_SPAN;
}

static gboolean is_open(const CroftAppConnection *connection)
{
    return !connection->is_half_closed;
}

static gboolean can_connect_again(const CroftAppConnection *connection)
{
    return connection->is_half_closed && connection->nic.socket >= 0 &&
           croft_nic_socket_has_closed(&connection->nic);
}

static CroftAppConnection *take_newest(CroftAppPool *pool, const CroftHostedRequest *request,
                                       gboolean (*fits)(const CroftAppConnection *))
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    GPtrArray *list = g_hash_table_lookup(pool->idle, request->subdomain);

    for (guint i = list != NULL ? list->len : 0; i-- > 0;) {
        const CroftAppConnection *connection = list->pdata[i];

        if (connection->port == request->port && is_within_reuse_span(connection) &&
            has_same_tokens(connection, request->tokens) && fits(connection))
            return g_ptr_array_steal_index(list, i);
    }
    return NULL;
}

static CroftAppConnection *take_authorized(CroftAppPool *pool, const CroftHostedRequest *request,
                                           int socket, gboolean (*fits)(const CroftAppConnection *))
{
    CroftAppConnection *connection;

    while ((connection = take_newest(pool, request, fits)) != NULL) {
        struct pollfd both[] = {{connection->stream, POLLIN},
                                {connection->is_half_closed ? -1 : connection->nic.socket, POLLIN}};

        /* Anything readable on an idle connection is EOF or unsolicited bytes. */
        if (poll(both, G_N_ELEMENTS(both), 0) == 0 &&
            croft_authorization_transfer(connection->authorization, socket))
            return connection;
        croft_app_connection_free(connection);
    }
    return NULL;
}

CroftAppConnection *croft_app_pool_take(CroftAppPool *pool, const CroftHostedRequest *request,
                                        int socket)
{
    CroftAppConnection *connection =
        request->is_replayable ? take_authorized(pool, request, socket, is_open) : NULL;

    if (connection != NULL) {
        connection->is_reused = TRUE;
    } else if (may_try_nic(pool, request) &&
               (connection = take_authorized(pool, request, socket, can_connect_again)) != NULL) {
        connection->is_half_closed = connection->is_reused = FALSE;
        close_idle(pool, request);
        connect_nic(pool, request, connection, socket);
    }
    return connection;
}

void croft_app_pool_put(CroftAppPool *pool, const CroftHostedRequest *request,
                        CroftAppConnection *connection, gboolean keeps_alive)
{
    if (!keeps_alive && connection->nic.socket < 0) {
        croft_app_connection_free(connection);
        return;
    }
    /* Another host's signals can be late, so each request is checked there. */
    if (!croft_authorization_transfer(connection->authorization, -1) || connection->is_remote ||
        !is_within_reuse_span(connection) || !keeps_alive)
        half_close(connection);
    connection->idle_since = g_get_monotonic_time();

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    GPtrArray *list = g_hash_table_lookup(pool->idle, request->subdomain);

    if (list == NULL) {
        list = g_ptr_array_new_with_free_func((GDestroyNotify)croft_app_connection_free);
        g_hash_table_insert(pool->idle, g_strdup(request->subdomain), list);
    }
    if (list->len == CROFT_APP_POOL_IDLE_MAX) {
        half_close(list->pdata[0]);
        g_ptr_array_remove_index(list, 0);
    }
    g_ptr_array_add(list, connection);
    if (pool->sweeper == 0)
        pool->sweeper = g_timeout_add(SWEEP_MS, sweep, pool);
}
