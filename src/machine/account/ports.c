/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/ports.h"

#include <glib/gi18n.h>

#include "common/file.h"
#include "common/hosted.h"
#include "machine/account/history.h"
#include "machine/account/hmac.h"
#include "machine/base/signals.h"
#include "machine/node/nic.h"
#include "machine/sandbox/tunnels.h"

static GVariant *describe(CroftHost *host, GVariant *row, gboolean with_token)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    gint64 port = croft_row_number(row, "port");
    gboolean public = croft_row_number(row, "public") != 0;
    const char *token = with_token && !public ? croft_row_text(row, "token") : NULL;

    g_variant_builder_add_parsed(&fields, "{'port', <%x>}", port);
    if (port != CROFT_PORT_EVERY) {
        g_autofree char *bare =
            croft_hosted_url(&host->settings, croft_row_text(row, "sandbox"), port);
        g_autofree char *url = g_strconcat(bare, token != NULL ? "/?_token=" : "", token, NULL);

        g_variant_builder_add_parsed(&fields, "{'url', <%s>}", url);
    }
    g_variant_builder_add_parsed(&fields, "{'public', <%b>}", public);
    g_variant_builder_add_parsed(&fields, "{'localhost', <%b>}",
                                 croft_row_number(row, "localhost") != 0);
    if (token != NULL)
        g_variant_builder_add_parsed(&fields, "{'token', <%s>}", token);
    return g_variant_builder_end(&fields);
}

typedef struct {
    CroftHost *host;
    const char *sandbox;
    const CroftPortChange *change;
    GPtrArray *outdated;
    GVariant *row;
} Hosting;

static gboolean check_room(const Hosting *work, GError **error)
{
    g_autoptr(GVariant) others =
        croft_database_get(work->host->records, error,
                           "SELECT count(*) AS count FROM ports WHERE sandbox = ? AND port != ?",
                           "sx", work->sandbox, work->change->port);

    return others != NULL &&
           (croft_row_number(others, "count") < CROFT_PORTS_MAX ||
            croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                       _("A sandbox can host %d ports: \"croft unhost\" frees one"),
                       CROFT_PORTS_MAX));
}

static gboolean write_port(gpointer data, GError **error)
{
    Hosting *work = data;
    CroftDatabase *records = work->host->records;
    const CroftPortChange *change = work->change;
    g_autofree char *id = croft_id_new(), *token = croft_random_hex(CROFT_HOSTED_TOKEN_DIGITS);

    /* Visits end when a port becomes stricter, or stops being one of "every other". */
    work->outdated = croft_database_query(
        records, error,
        "SELECT id FROM ports WHERE sandbox = ?1 AND iif("
        " EXISTS (SELECT 1 FROM ports WHERE sandbox = ?1 AND port = ?2),"
        " port = ?2 AND (?5 OR (public AND ?3 = 0) OR (localhost AND ?4 = 0)), port = 0)",
        "sxiii", work->sandbox, change->port, change->public, change->localhost, change->rotate);
    if (work->outdated == NULL || !check_room(work, error))
        return FALSE;
    if (work->outdated->len > 0 &&
        !croft_database_write(records, CROFT_COMMIT_DURABLE, error,
                              "UPDATE ports SET id = lower(hex(randomblob(10))) WHERE id = ?", "s",
                              croft_row_text(work->outdated->pdata[0], "id")))
        return FALSE;
    return croft_database_write(
               records, CROFT_COMMIT_DURABLE, error,
               "INSERT INTO ports (sandbox, port, public, localhost, id, token)"
               " VALUES (?1, ?2, ?3 > 0, ?4 > 0, ?6, ?7) ON CONFLICT (sandbox, port) DO UPDATE SET"
               " public = iif(?3 < 0, public, ?3), localhost = iif(?4 < 0, localhost, ?4),"
               " token = iif(?5, ?7, token)",
               "sxiiiss", work->sandbox, change->port, change->public, change->localhost,
               change->rotate, id, token) &&
           (work->row = croft_database_get(records, error,
                                           "SELECT * FROM ports WHERE sandbox = ? AND port = ?",
                                           "sx", work->sandbox, change->port)) != NULL;
}

static char *name_port(gint64 port)
{
    return port == CROFT_PORT_EVERY ? g_strdup("every port")
                                    : g_strdup_printf("port %" G_GINT64_FORMAT, port);
}

GVariant *croft_port_host(CroftHost *host, const char *sandbox, const CroftPortChange *change,
                          GError **error)
{
    Hosting work = {host, sandbox, change};
    gboolean done =
        croft_database_transact(host->records, CROFT_COMMIT_DURABLE, write_port, &work, error);
    g_autoptr(GPtrArray) outdated = work.outdated;
    g_autoptr(GVariant) row = work.row;

    if (!done)
        return NULL;
    croft_revoked_announce(host, outdated);

    g_autofree char *port = name_port(change->port);
    g_autofree char *detail =
        g_strconcat(port, croft_row_number(row, "public") ? ", public" : ", private",
                    change->rotate ? ", new token" : "", NULL);
    croft_history_add(host, sandbox, "host", detail);
    return describe(host, row, TRUE);
}

gboolean croft_port_unhost(CroftHost *host, const char *sandbox, gint64 port, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT id FROM ports WHERE sandbox = ? AND port = ?", "sx", sandbox,
        port);
    g_autofree char *detail = name_port(port);
    g_autofree char *both = g_strdup_printf("%s %" G_GINT64_FORMAT, sandbox, port);

    if (rows == NULL)
        return FALSE;
    if (rows->len == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, _("Port %d is not hosted"), (int)port);
    /* Not by its id, which a rotation may have changed meanwhile. */
    if (!croft_revoke(host, "SELECT id FROM ports WHERE sandbox || ' ' || port = ?",
                      "DELETE FROM ports WHERE sandbox || ' ' || port = ?", both, error))
        return FALSE;
    croft_history_add(host, sandbox, "unhost", detail);
    return TRUE;
}

GVariant *croft_ports_list(CroftHost *host, const char *sandbox, gboolean with_tokens,
                           GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT * FROM ports WHERE sandbox = ? ORDER BY port", "s", sandbox);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (rows == NULL)
        return NULL;
    for (guint i = 0; i < rows->len; i++)
        g_variant_builder_add_value(&list, describe(host, rows->pdata[i], with_tokens));
    return g_variant_builder_end(&list);
}

static gboolean shows_token(const CroftPortAccess *visit, const char *right)
{
    gsize count = visit->tokens != NULL ? g_variant_n_children(visit->tokens) : 0;

    for (gsize i = 0; i < MIN(count, CROFT_PORT_TOKENS_MAX); i++) {
        const char *token;

        g_variant_get_child(visit->tokens, i, "&s", &token);
        if (croft_hmac_equal(token, right))
            return TRUE;
    }
    return FALSE;
}

/*
 * Those that are the token of no port on this host. The index has only a token's first digits, so
 * the time that this takes tells nothing of the others.
 */
static GVariant *list_unknown(CroftHost *host, GVariant *candidates, GError **error)
{
    g_auto(GVariantBuilder) unknown = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

    for (gsize i = 0; i < MIN(g_variant_n_children(candidates), CROFT_PORT_TOKENS_MAX); i++) {
        const char *candidate;
        gboolean is_token = FALSE;

        g_variant_get_child(candidates, i, "&s", &candidate);
        g_autoptr(GPtrArray) rows = croft_database_query(
            host->records, error,
            "SELECT token FROM ports WHERE substr(token, 1, 8) = substr(?, 1, 8)", "s", candidate);
        if (rows == NULL)
            return NULL;
        for (guint j = 0; j < rows->len; j++)
            is_token |= croft_hmac_equal(candidate, croft_row_text(rows->pdata[j], "token"));
        if (!is_token)
            g_variant_builder_add(&unknown, "s", candidate);
    }
    return g_variant_builder_end(&unknown);
}

GVariant *croft_port_check_access(CroftHost *host, const CroftPortAccess *visit, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error,
        "SELECT *, (SELECT CAST(owner AS TEXT) FROM sandboxes WHERE id = ?1) AS owner FROM ports"
        " WHERE sandbox = ?1 AND port IN (?2, 0) ORDER BY port DESC LIMIT 1",
        "sx", visit->subdomain, visit->port);

    if (rows == NULL)
        return NULL;
    if (rows->len == 0) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("Nothing is hosted at this address"));
        return NULL;
    }

    GVariant *row = rows->pdata[0];
    gboolean public = croft_row_number(row, "public") != 0;
    gboolean shown = shows_token(visit, croft_row_text(row, "token"));
    if (!public && !shown) {
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED, _("This address is private"));
        return NULL;
    }

    g_auto(GVariantDict) verdict = G_VARIANT_DICT_INIT(NULL);
    g_variant_dict_insert(&verdict, "id", "s", croft_row_text(row, "id"));
    g_variant_dict_insert(&verdict, "sandbox", "s", visit->subdomain);
    g_variant_dict_insert(&verdict, "owner", "s", croft_row_text(row, "owner"));
    g_variant_dict_insert(&verdict, "public", "b", public);
    g_variant_dict_insert(&verdict, "localhost", "b", croft_row_number(row, "localhost") != 0);
    if (shown)
        g_variant_dict_insert(&verdict, "token", "s", croft_row_text(row, "token"));
    if (visit->candidates != NULL) {
        GVariant *unknown = list_unknown(host, visit->candidates, error);

        if (unknown == NULL)
            return NULL;
        g_variant_dict_insert_value(&verdict, "unknown", unknown);
    }
    return g_variant_ref_sink(g_variant_dict_end(&verdict));
}

GVariant *croft_port_open(CroftHost *host, const CroftPortAccess *visit, GUnixFDList **fds,
                          GError **error)
{
    g_autoptr(GVariant) first = croft_port_check_access(host, visit, error);
    g_autofree char *machine = NULL, *address = NULL;
    gboolean localhost = FALSE;

    if (first == NULL)
        return NULL;
    g_variant_lookup(first, "localhost", "b", &localhost);

    /* Only the agent can try the loopback first. */
    croft_autofd int stream =
        croft_tunnel_open_hosted(host, visit->subdomain, visit->port, localhost,
                                 visit->card && !localhost ? &machine : NULL, error);
    if (stream < 0)
        return NULL;

    croft_autofd int socket =
        machine != NULL ? croft_nic_open_socket(machine, visit->port, &address) : -1;
    /* Waking can take long enough for a token to be rotated. */
    g_autoptr(GVariant) verdict = croft_port_check_access(host, visit, error);
    if (verdict == NULL)
        return NULL;

    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(verdict);
    int both[] = {g_steal_fd(&stream), g_steal_fd(&socket)};
    if (address != NULL) {
        g_variant_dict_insert(&fields, "socket", "h", 1);
        g_variant_dict_insert(&fields, "address", "s", address);
    }
    *fds = g_unix_fd_list_new_from_array(both, address != NULL ? 2 : 1);
    return g_variant_ref_sink(g_variant_dict_end(&fields));
}
