/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Shows a token to the host that made it, and stores what that answers. */
#include <glib/gi18n.h>

#include "cluster/member/address.h"
#include "cluster/member/certificate.h"
#include "cluster/member/changes.h"
#include "cluster/member/etcd-unit.h"
#include "cluster/member/files.h"
#include "cluster/member/roster.h"
#include "cluster/member/token.h"
#include "cluster/wire.h"
#include "common/names.h"
#include "common/vardict.h"

#define TIMEOUT_SECONDS 20

static gboolean on_certificate(GTlsConnection *connection, GTlsCertificate *chain,
                               GTlsCertificateFlags faults, gpointer pin)
{
    return croft_certificate_has_pin(chain, pin);
}

static GIOStream *connect_to(const CroftJoinToken *token, GError **error)
{
    g_autoptr(GSocketClient) client =
        g_object_new(G_TYPE_SOCKET_CLIENT, "enable-proxy", FALSE, "timeout", TIMEOUT_SECONDS, NULL);
    g_autoptr(GSocketConnectable) peer = g_network_address_new(token->address, CROFT_CLUSTER_PORT);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GSocketConnection) plain = g_socket_client_connect(client, peer, NULL, &cause);
    g_autoptr(GIOStream) stream =
        plain != NULL ? g_tls_client_connection_new(G_IO_STREAM(plain), NULL, &cause) : NULL;

    if (stream != NULL) {
        /* Without a database no certificate is trusted, and so the handler judges each. */
        g_tls_connection_set_database(G_TLS_CONNECTION(stream), NULL);
        g_signal_connect(stream, "accept-certificate", G_CALLBACK(on_certificate), token->pin);
        if (g_tls_connection_handshake(G_TLS_CONNECTION(stream), NULL, &cause))
            return g_steal_pointer(&stream);
    }
    if (g_error_matches(cause, G_TLS_ERROR, G_TLS_ERROR_BAD_CERTIFICATE))
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                   _("The host at %s is not of the cluster that made the token: make another"),
                   token->address);
    else
        croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                   _("No answer from %s (%s): is its TCP port %d open to this host?"),
                   token->address, cause->message, CROFT_CLUSTER_PORT);
    return NULL;
}

static GVariant *ask(const CroftJoinToken *token, const CroftMembership *own, GVariant *settings,
                     GError **error)
{
    g_autoptr(GIOStream) stream = connect_to(token, error);
    g_auto(GVariantBuilder) request = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_autoptr(GError) no_etcd = NULL;

    if (stream == NULL)
        return NULL;
    croft_vardict_add_text(&request, "secret", token->secret);
    croft_vardict_add_text(&request, "name", own->name);
    croft_vardict_add_text(&request, "address", own->address);
    croft_vardict_add_text(&request, "id", own->id);
    croft_vardict_add_text(&request, "release", PACKAGE_VERSION);
    croft_vardict_add_number(&request, "time", g_get_real_time());
    g_variant_builder_add(&request, "{sv}", "settings", settings);
    if (!croft_etcd_unit_check_installed(&no_etcd))
        croft_vardict_add_text(&request, "noEtcd", no_etcd->message);
    return croft_wire_ask(stream, "join", g_variant_builder_end(&request), error);
}

static gboolean store_file(GVariant *answer, const char *file, GError **error)
{
    const char *text = croft_vardict_text(answer, file);

    return text == NULL || croft_cluster_file_write(file, text, error);
}

static gboolean check_etcd(const CroftMembership *membership, GError **error)
{
    g_autoptr(CroftEtcdHttp) etcd = croft_etcd_http_new(membership, error);
    g_autoptr(CroftEtcdEntry) own =
        etcd != NULL ? croft_roster_get_own(etcd, membership, error) : NULL;
    g_autofree char *urls = g_strjoinv(", ", membership->etcd_urls);

    if (own == NULL)
        g_prefix_error(error, "%s: ", urls);
    return own != NULL;
}

static gboolean store(GVariant *answer, const CroftMembership *own, GError **error)
{
    g_autoptr(GVariant) object = g_variant_lookup_value(answer, "membership", NULL);

    if (object == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, _("A field is missing"));

    g_autoptr(CroftMembership) peer = croft_membership_parse(object, error);
    if (peer == NULL)
        return FALSE;

    CroftMembership membership = *peer;
    membership.name = own->name;
    membership.address = own->address;
    membership.id = own->id;
    membership.is_confirmed = FALSE;
    return store_file(answer, CROFT_AUTHORITY_FILE, error) &&
           store_file(answer, CROFT_AUTHORITY_KEY_FILE, error) &&
           store_file(answer, CROFT_ETCD_AUTHORITY_FILE, error) &&
           store_file(answer, CROFT_ETCD_IDENTITY_FILE, error) &&
           croft_cluster_files_renew(&membership, NULL, error) && check_etcd(&membership, error) &&
           croft_cluster_files_save(&membership, error);
}

/* A join that was cut short, or whose answer was lost, can be repeated. */
static gboolean check_repeated(const CroftJoinToken *token, GError **error)
{
    g_autoptr(CroftMembership) membership = croft_membership_load(error);
    g_autoptr(GTlsCertificate) authority =
        membership != NULL ? g_tls_certificate_new_from_file(membership->authority, error) : NULL;
    g_autofree char *pin = authority != NULL ? croft_certificate_get_pin(authority) : NULL;

    if (pin == NULL)
        return FALSE;
    if (membership->is_forgotten)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The cluster has forgotten this host: run \"croftctl cluster leave\" "
                            "first"));
    return g_str_equal(pin, token->pin) ||
           croft_fail(
               error, CROFT_ERROR_WRONG_STATE,
               _("This host is in another cluster: \"croftctl cluster leave\" takes it out"));
}

gboolean croft_cluster_join(CroftDaemon *daemon, const char *text, const CroftClusterSpec *spec,
                            GVariant *settings, GError **error)
{
    g_autoptr(CroftJoinToken) token = croft_join_token_parse(text, error);

    if (token == NULL || !croft_name_check("host", spec->name, error))
        return FALSE;
    if (croft_cluster_file_exists(CROFT_MEMBERSHIP_FILE))
        return check_repeated(token, error) && croft_daemon_reload(daemon, error);
    if (!croft_cluster_clean_up(daemon, error))
        return FALSE;

    g_autofree char *address = spec->address != NULL
                                   ? croft_host_address_check(spec->address, error)
                                   : croft_host_address_find(token->address, error);
    g_autofree char *id = address != NULL ? croft_cluster_files_obtain_id(error) : NULL;
    CroftMembership own = {.name = (char *)spec->name, .id = id, .address = address};
    g_autoptr(GVariant) answer = id != NULL ? ask(token, &own, settings, error) : NULL;
    return answer != NULL && store(answer, &own, error) && croft_daemon_reload(daemon, error);
}

gboolean croft_cluster_confirm(CroftDaemon *daemon, GError **error)
{
    g_autoptr(CroftMembership) membership = croft_membership_load(error);

    if (membership == NULL)
        return FALSE;

    CroftMembership confirmed = *membership;
    confirmed.is_confirmed = TRUE;
    return membership->is_confirmed ||
           (croft_cluster_files_save(&confirmed, error) && croft_daemon_reload(daemon, error));
}
