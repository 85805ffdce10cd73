/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes a cluster of this host alone. Its membership is written last. */
#include <glib/gi18n.h>

#include "cluster/member/address.h"
#include "cluster/member/certificate.h"
#include "cluster/member/changes.h"
#include "cluster/member/etcd-members.h"
#include "cluster/member/etcd-unit.h"
#include "cluster/member/files.h"
#include "cluster/member/roster.h"
#include "common/names.h"

#define SECRET_DIGITS 64
#define START_TIMEOUT (30 * G_TIME_SPAN_SECOND)
#define START_POLL (100 * G_TIME_SPAN_MILLISECOND)

static gboolean is_loopback(const char *host)
{
    g_autoptr(GInetAddress) address = g_inet_address_new_from_string(host);

    return address != NULL ? g_inet_address_get_is_loopback(address)
                           : g_str_equal(host, "localhost");
}

/* Returns it without a path. Whoever can write to etcd can undo a revocation, so others must be
 * kept out.
 */
static char *check_url(const CroftClusterSpec *spec, const char *text, GError **error)
{
    g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_NONE, NULL);
    g_autofree char *quoted = croft_quote(text);
    const char *scheme = url != NULL ? g_uri_get_scheme(url) : "";
    gboolean has_tls = g_str_equal(scheme, "https");

    if (!(has_tls || g_str_equal(scheme, "http")) || g_uri_get_host(url) == NULL ||
        g_uri_get_host(url)[0] == '\0' || g_uri_get_userinfo(url) != NULL ||
        strlen(g_uri_get_path(url)) > 1)
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("%s is not a URL of etcd, such as https://192.0.2.1:2379"), quoted);
    else if (has_tls ? spec->etcd_authority == NULL || spec->etcd_identity == NULL
                     : !is_loopback(g_uri_get_host(url)))
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("%s: etcd needs mutual TLS: give an https URL, with --etcd-ca, --etcd-cert "
                     "and --etcd-key"),
                   quoted);
    else
        return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, g_uri_get_host(url), g_uri_get_port(url),
                          "", NULL, NULL);
    return NULL;
}

static GStrv list_urls(const CroftClusterSpec *spec, const char *address, GError **error)
{
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();

    for (gsize i = 0; i < (spec->etcd_urls != NULL ? g_variant_n_children(spec->etcd_urls) : 1);
         i++) {
        const char *given = NULL;

        if (spec->etcd_urls != NULL)
            g_variant_get_child(spec->etcd_urls, i, "&s", &given);

        g_autofree char *url =
            given != NULL ? check_url(spec, given, error) : croft_etcd_member_url(address);
        if (url == NULL)
            return NULL;
        g_strv_builder_add(urls, url);
    }
    return g_strv_builder_end(urls);
}

static gboolean check_etcd(const CroftClusterSpec *spec, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (spec->etcd_urls == NULL && spec->etcd_authority == NULL && spec->etcd_identity == NULL)
        return croft_etcd_unit_check_installed(error);
    if (spec->etcd_urls == NULL || g_variant_n_children(spec->etcd_urls) == 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("etcd's URL is missing: give it with --etcd"));
    if (spec->etcd_authority == NULL || spec->etcd_identity == NULL)
        return TRUE;

    g_autoptr(GTlsCertificate) authority =
        g_tls_certificate_new_from_pem(spec->etcd_authority, -1, &cause);
    g_autoptr(GTlsCertificate) identity =
        authority != NULL ? g_tls_certificate_new_from_pem(spec->etcd_identity, -1, &cause) : NULL;
    return identity != NULL ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s: %s",
                      authority == NULL ? "--etcd-ca" : "--etcd-cert, --etcd-key", cause->message);
}

static CroftMembership *plan(const CroftClusterSpec *spec, GError **error)
{
    g_autofree char *address = spec->address != NULL
                                   ? croft_host_address_check(spec->address, error)
                                   : croft_host_address_find(NULL, error);
    g_auto(GStrv) urls = address != NULL ? list_urls(spec, address, error) : NULL;
    g_autofree char *id = urls != NULL ? croft_cluster_files_obtain_id(error) : NULL;
    g_autofree char *secret = croft_random_hex(SECRET_DIGITS);

    if (id == NULL)
        return NULL;

    g_autoptr(GVariant) object = g_variant_ref_sink(croft_membership_describe(&(CroftMembership){
        .name = (char *)spec->name,
        .id = id,
        .address = address,
        .secret = secret,
        .etcd_urls = urls,
        .etcd_identity = spec->etcd_authority != NULL ? (char *)spec->etcd_identity : NULL,
        .has_own_etcd = spec->etcd_urls == NULL,
    }));
    return croft_membership_parse(object, error);
}

static gboolean write_keys(const CroftMembership *membership, const CroftClusterSpec *spec,
                           GError **error)
{
    g_autofree char *key = NULL, *authority = croft_authority_make(&key, error);

    return authority != NULL && croft_cluster_file_write(CROFT_AUTHORITY_FILE, authority, error) &&
           croft_cluster_file_write(CROFT_AUTHORITY_KEY_FILE, key, error) &&
           croft_cluster_files_renew(membership, NULL, error) &&
           (membership->has_own_etcd || membership->etcd_identity == NULL ||
            (croft_cluster_file_write(CROFT_ETCD_AUTHORITY_FILE, spec->etcd_authority, error) &&
             croft_cluster_file_write(CROFT_ETCD_IDENTITY_FILE, spec->etcd_identity, error)));
}

static GPtrArray *await_hosts(const CroftMembership *membership, CroftEtcd *etcd, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + START_TIMEOUT;

    if (!membership->has_own_etcd)
        return croft_roster_list(etcd, error);
    for (; g_get_monotonic_time() < deadline; g_usleep(START_POLL)) {
        GPtrArray *hosts = croft_roster_list(etcd, NULL);

        if (hosts != NULL)
            return hosts;
    }
    croft_fail(error, CROFT_ERROR_UNAVAILABLE,
               _("etcd does not start: \"journalctl -u croft-etcd\" says why"));
    return NULL;
}

static gboolean enrol(const CroftMembership *membership, GError **error)
{
    g_autoptr(CroftEtcdHttp) etcd = croft_etcd_http_new(membership, error);
    g_autoptr(GPtrArray) hosts = etcd != NULL ? await_hosts(membership, etcd, error) : NULL;
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    if (hosts == NULL)
        return FALSE;

    /* An attempt that was cut short may have left one. */
    const CroftEtcdEntry *own = croft_roster_find(hosts, "id", membership->id);
    if (hosts->len > (own != NULL))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("That etcd already has a cluster, with the host %s: join it with a "
                            "token"),
                          croft_roster_name(hosts->pdata[0]));
    if (own != NULL && !g_str_equal(croft_roster_name(own), membership->name))
        croft_etcd_txn_delete(txn, g_steal_pointer(&own)->key);
    croft_roster_add_put(txn, own != NULL ? own->revision : 0, membership->name,
                         membership->address, membership->id, PACKAGE_VERSION);
    return croft_roster_commit(etcd, txn, error);
}

static gboolean create(CroftDaemon *daemon, const CroftClusterSpec *spec, GError **error)
{
    g_autoptr(CroftMembership) membership = plan(spec, error);

    return membership != NULL && write_keys(membership, spec, error) &&
           (!membership->has_own_etcd || croft_etcd_unit_create(daemon, membership, NULL, error)) &&
           enrol(membership, error) && croft_cluster_files_save(membership, error);
}

gboolean croft_cluster_init(CroftDaemon *daemon, const CroftClusterSpec *spec, GError **error)
{
    if (croft_cluster_file_exists(CROFT_MEMBERSHIP_FILE)) {
        g_autoptr(CroftMembership) membership = croft_membership_load(error);

        if (membership != NULL && membership->is_confirmed)
            return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                              _("This host is already in a cluster: \"croftctl cluster leave\" "
                                "takes it out"));
        return membership != NULL && croft_daemon_reload(daemon, error);
    }
    return croft_name_check("host", spec->name, error) && check_etcd(spec, error) &&
           croft_cluster_clean_up(daemon, error) && create(daemon, spec, error) &&
           croft_daemon_reload(daemon, error);
}
