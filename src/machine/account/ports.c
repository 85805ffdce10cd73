/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/ports.h"

#include <glib/gi18n.h>

#include "common/hosted.h"
#include "machine/account/history.h"
#include "machine/account/hmac.h"
#include "machine/account/port-tokens.h"
#include "machine/cluster/revocations.h"
#include "machine/records/records.h"
#include "machine/records/sandboxes.h"
#include "machine/records/transits.h"

#define HOST_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.:[]"

static GVariant *describe(CroftHost *host, const CroftPortRecord *record, gboolean with_token)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    gint64 port = record->port;
    gboolean public = record->public;
    const char *token = with_token && !public ? record->token : NULL;

    g_variant_builder_add_parsed(&fields, "{'port', <%x>}", port);
    if (port != CROFT_PORT_EVERY) {
        g_autofree char *bare = croft_hosted_url(&host->settings, record->sandbox, port);
        g_autofree char *url = g_strconcat(bare, token != NULL ? "/?_token=" : "", token, NULL);

        g_variant_builder_add_parsed(&fields, "{'url', <%s>}", url);
    }
    g_variant_builder_add_parsed(&fields, "{'public', <%b>}", public);
    g_variant_builder_add_parsed(&fields, "{'localhost', <%b>}", record->localhost);
    if (record->host_header != NULL)
        g_variant_builder_add_parsed(&fields, "{'hostHeader', <%s>}", record->host_header);
    if (record->https_ports != NULL)
        g_variant_builder_add_parsed(&fields, "{'httpsPorts', <%s>}", record->https_ports);
    if (token != NULL)
        g_variant_builder_add_parsed(&fields, "{'token', <%s>}", token);
    return g_variant_builder_end(&fields);
}

typedef struct {
    CroftHost *host;
    const char *sandbox;
    const CroftPortChange *change;
    GStrv outdated;
    CroftPortRecord *record;
} Hosting;

static gboolean write_port(gpointer data, GError **error)
{
    Hosting *work = data;
    gint64 port = work->change->port;
    gint64 others = croft_records_count_other_ports(work->host, work->sandbox, port, error);

    if (others >= CROFT_PORTS_MAX)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("A sandbox can host %d ports: \"croft unhost\" frees one"),
                          CROFT_PORTS_MAX);
    return others >= 0 &&
           (work->outdated =
                croft_records_put_port(work->host, work->sandbox, work->change, error)) != NULL &&
           (work->record = croft_records_find_port(work->host, work->sandbox, port, error)) != NULL;
}

static char *name_port(gint64 port)
{
    return port == CROFT_PORT_EVERY ? g_strdup("every port")
                                    : g_strdup_printf("port %" G_GINT64_FORMAT, port);
}

static gboolean check_host_header(const char *text, GError **error)
{
    return text == NULL ||
           (strlen(text) <= CROFT_HOST_HEADER_MAX && text[strspn(text, HOST_CHARACTERS)] == '\0') ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("The Host header must be a name or an address, perhaps with a port, such "
                        "as localhost:3000"));
}

/* Whether @list is well formed. If it has @port, *@found is set. */
static gboolean search_ports(const char *list, gint64 port, gboolean *found)
{
    g_auto(GStrv) words = g_strsplit(list != NULL ? list : "", ",", CROFT_PORTS_MAX);

    for (char **word = words; *word != NULL; word++) {
        gint64 number;

        if (strlen(*word) > strlen("65535") ||
            !g_ascii_string_to_signed(*word, 10, 1, G_MAXUINT16, &number, NULL))
            return FALSE;
        *found |= number == port;
    }
    return TRUE;
}

static gboolean check_https_ports(const char *list, GError **error)
{
    return search_ports(list, 0, &(gboolean){FALSE}) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("\"httpsPorts\" must be up to %d ports, with commas between them"),
                      CROFT_PORTS_MAX);
}

GVariant *croft_port_host(CroftHost *host, const char *sandbox, const CroftPortChange *change,
                          GError **error)
{
    Hosting work = {host, sandbox, change};
    gboolean done = check_host_header(change->host_header, error) &&
                    check_https_ports(change->https_ports, error) &&
                    croft_records_change_sandbox(host, sandbox, write_port, &work, error);
    g_auto(GStrv) outdated = work.outdated;
    g_autofree CroftPortRecord *record = work.record;

    if (!done)
        return NULL;
    croft_cluster_signal_revoked(host, outdated);

    g_autofree char *port = name_port(change->port);
    g_autofree char *detail = g_strconcat(port, record->public ? ", public" : ", private",
                                          change->rotate ? ", new token" : "", NULL);
    croft_history_add(host, sandbox, "host", detail);
    return describe(host, record, TRUE);
}

static gboolean delete_port(gpointer data, GError **error)
{
    Hosting *work = data;

    work->outdated =
        croft_records_delete_port(work->host, work->sandbox, work->change->port, error);
    return work->outdated != NULL;
}

gboolean croft_port_unhost(CroftHost *host, const char *sandbox, gint64 port, GError **error)
{
    Hosting work = {host, sandbox, &(CroftPortChange){.port = port}};
    gboolean done = croft_records_change_sandbox(host, sandbox, delete_port, &work, error);
    g_auto(GStrv) revoked = work.outdated;
    g_autofree char *detail = name_port(port);

    if (!done)
        return FALSE;
    if (revoked[0] == NULL)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, _("Port %d is not hosted"), (int)port);
    croft_cluster_signal_revoked(host, revoked);
    croft_history_add(host, sandbox, "unhost", detail);
    return TRUE;
}

GVariant *croft_ports_list(CroftHost *host, const char *sandbox, gboolean with_tokens,
                           GError **error)
{
    g_autoptr(GPtrArray) records = croft_records_list_ports(host, sandbox, error);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (records == NULL)
        return NULL;
    for (guint i = 0; i < records->len; i++)
        g_variant_builder_add_value(&list, describe(host, records->pdata[i], with_tokens));
    return g_variant_builder_end(&list);
}

static gboolean shows_token(const CroftPortAccess *access, const char *right)
{
    gsize count = access->tokens != NULL ? g_variant_n_children(access->tokens) : 0;

    for (gsize i = 0; i < MIN(count, CROFT_PORT_TOKENS_MAX); i++) {
        const char *token;

        g_variant_get_child(access->tokens, i, "&s", &token);
        if (croft_hmac_equal(token, right))
            return TRUE;
    }
    return FALSE;
}

/* Owners' numbers differ between hosts, and the proxy there charges requests to this. */
static gboolean mark_remote(CroftHost *host, const char *id, GVariantDict *verdict, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(host, id, error);

    if (sandbox == NULL)
        return FALSE;
    g_variant_dict_insert(verdict, "owner", "s", sandbox->owner_name);
    g_variant_dict_insert(verdict, "remote", "b", TRUE);
    return TRUE;
}

GVariant *croft_port_check_access(CroftHost *host, const CroftPortAccess *access, GError **error)
{
    g_autofree CroftPortRecord *record =
        croft_records_find_port(host, access->subdomain, access->port, error);

    if (record == NULL) {
        croft_error_reword_missing(error, _("Nothing is hosted at this address"));
        return NULL;
    }

    gboolean public = record->public;
    gboolean shown = shows_token(access, record->token), is_https = FALSE;
    if (!public && !shown) {
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED, _("This address is private"));
        return NULL;
    }

    g_auto(GVariantDict) verdict = G_VARIANT_DICT_INIT(NULL);
    g_variant_dict_insert(&verdict, "id", "s", record->id);
    g_variant_dict_insert(&verdict, "sandbox", "s", access->subdomain);
    g_variant_dict_insert(&verdict, "owner", "s", record->owner);
    g_variant_dict_insert(&verdict, "public", "b", public);
    g_variant_dict_insert(&verdict, "localhost", "b", record->localhost);
    if (record->host_header != NULL)
        g_variant_dict_insert(&verdict, "hostHeader", "s", record->host_header);
    if (search_ports(record->https_ports, access->port, &is_https) && is_https)
        g_variant_dict_insert(&verdict, "https", "b", TRUE);
    if (shown)
        g_variant_dict_insert(&verdict, "token", "s", record->token);
    if (access->is_remote && !mark_remote(host, access->subdomain, &verdict, error))
        return NULL;
    if (access->candidates != NULL) {
        GVariant *unknown = croft_port_tokens_list_unknown(host, access->candidates, error);

        if (unknown == NULL)
            return NULL;
        g_variant_dict_insert_value(&verdict, "unknown", unknown);
    }
    return g_variant_ref_sink(g_variant_dict_end(&verdict));
}
