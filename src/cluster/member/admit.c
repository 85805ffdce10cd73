/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes tokens, and lets in the host that shows one. */
#include <glib/gi18n.h>

#include "cluster/member/certificate.h"
#include "cluster/member/changes.h"
#include "cluster/member/etcd-members.h"
#include "cluster/member/files.h"
#include "cluster/member/roster.h"
#include "cluster/member/token.h"
#include "cluster/release.h"
#include "common/names.h"
#include "common/settings.h"
#include "common/vardict.h"

#define TOKENS_PREFIX "tokens/"
#define CLOCKS_APART_MAX G_TIME_SPAN_MINUTE

/* What a host that wants to join says of itself. */
typedef struct {
    const char *secret, *name, *address, *id, *version;
    GVariant *request;
} Candidate;

static char *find_token(const char *secret)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);

    return g_strconcat(TOKENS_PREFIX, hash, NULL);
}

static CroftMembership *get_membership(CroftDaemon *daemon, GError **error)
{
    g_autoptr(CroftMembership) membership = croft_daemon_get_membership(daemon, error);

    if (membership != NULL && membership->is_forgotten) {
        croft_fail(error, CROFT_ERROR_WRONG_STATE,
                   _("The cluster has forgotten %s: use another of its hosts"), membership->name);
        return NULL;
    }
    return g_steal_pointer(&membership);
}

GVariant *croft_cluster_create_token(CroftDaemon *daemon, GTimeSpan life, GVariant *settings,
                                     GError **error)
{
    g_autoptr(CroftMembership) membership = get_membership(daemon, error);
    g_autoptr(GTlsCertificate) authority =
        membership != NULL ? g_tls_certificate_new_from_file(membership->authority, error) : NULL;
    g_autoptr(CroftEtcdHttp) etcd = authority != NULL ? croft_daemon_get_etcd(daemon, error) : NULL;
    /* The lease only removes it: a new leader starts each lease afresh. */
    gint64 lease =
        etcd != NULL ? croft_etcd_grant_lease(etcd, life / G_TIME_SPAN_SECOND + 1, error) : -1;

    if (lease < 0)
        return NULL;

    gint64 expiry = g_get_real_time() + life;
    g_autofree char *secret = croft_random_hex(CROFT_JOIN_SECRET_DIGITS);
    g_autofree char *key = find_token(secret), *pin = croft_certificate_get_pin(authority);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    croft_etcd_txn_put(
        txn, key,
        g_variant_new_parsed("{'expiresAt': <%x>, 'lease': <%x>, 'settings': <%@a{ss}>}", expiry,
                             lease, settings),
        lease);
    if (!croft_roster_commit(etcd, txn, error))
        return NULL;

    g_autofree char *expires_at = croft_time_format(expiry);
    g_autofree char *token =
        croft_join_token_format(&(CroftJoinToken){membership->address, pin, secret});
    return g_variant_new_parsed("{'token': <%s>, 'expiresAt': <%s>}", token, expires_at);
}

static gboolean read_candidate(GVariant *request, Candidate *candidate, GError **error)
{
    *candidate = (Candidate){
        .secret = croft_vardict_text(request, "secret"),
        .name = croft_vardict_text(request, "name"),
        .address = croft_vardict_text(request, "address"),
        .id = croft_vardict_text(request, "id"),
        .version = croft_vardict_text(request, "release"),
        .request = request,
    };
    if (candidate->secret == NULL || candidate->name == NULL || candidate->version == NULL ||
        candidate->address == NULL || !g_hostname_is_ip_address(candidate->address) ||
        candidate->id == NULL || !croft_id_is_valid(candidate->id))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A field is missing"));
    return croft_name_check("host", candidate->name, error);
}

/* The host that used it may use it again, until it has joined. */
static CroftEtcdEntry *get_token(CroftEtcd *etcd, const Candidate *candidate, GError **error)
{
    g_autofree char *key = find_token(candidate->secret);
    g_autoptr(GError) cause = NULL;
    g_autoptr(CroftEtcdEntry) token = croft_etcd_get(etcd, key, CROFT_ETCD_CURRENT, &cause);
    const char *user = token != NULL ? croft_vardict_text(token->value, "usedBy") : NULL;

    if (token == NULL && !g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        g_propagate_error(error, g_steal_pointer(&cause));
    else if (token == NULL || croft_vardict_number(token->value, "expiresAt") < g_get_real_time())
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                   _("The token has expired or is unknown: make another with \"croftctl cluster "
                     "token\""));
    else if (user != NULL && !g_str_equal(user, candidate->id))
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                   _("The token has been used: make another with \"croftctl cluster token\""));
    else
        return g_steal_pointer(&token);
    return NULL;
}

static gboolean check_fit(const CroftMembership *membership, const Candidate *candidate,
                          const CroftEtcdEntry *token, GError **error)
{
    g_autoptr(GVariant) own = g_variant_lookup_value(token->value, "settings", NULL);
    g_autoptr(GVariant) other = g_variant_lookup_value(candidate->request, "settings", NULL);
    g_autofree char *differences = croft_settings_compare_shared(own, other);
    double apart =
        (double)g_get_real_time() - (double)croft_vardict_number(candidate->request, "time");

    if (ABS(apart) > CLOCKS_APART_MAX)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The clocks of this host and of %s are %.0f seconds apart: run "
                            "\"timedatectl set-ntp true\" on both"),
                          membership->name, ABS(apart) / G_TIME_SPAN_SECOND);
    return differences == NULL ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("Some settings must be the same on every host. Put %s in this host's "
                        "croft.conf, and run \"systemctl restart croft-machined croft-networkd\""),
                      differences);
}

static gboolean check_against(const CroftEtcdEntry *host, const Candidate *candidate,
                              GError **error)
{
    const char *name = croft_roster_name(host),
               *version = croft_vardict_text(host->value, "version");
    g_autofree char *quoted = croft_quote(candidate->version);

    if (g_str_equal(name, candidate->name))
        return g_strcmp0(croft_vardict_text(host->value, "id"), candidate->id) == 0 ||
               croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                          _("The cluster has a host named %s: choose another name with --name, or "
                            "run \"croftctl host forget %s\" there"),
                          name, name);
    if (g_strcmp0(croft_vardict_text(host->value, "address"), candidate->address) == 0)
        return croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                          _("The host %s has the address %s: if it is gone, run \"croftctl host "
                            "forget %s\" in the cluster"),
                          name, candidate->address, name);
    return croft_releases_are_compatible(version, candidate->version) ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("This host has Croft %s, and %s has %s. They may be at most one release "
                        "apart: upgrade the older one"),
                      quoted, name, version != NULL ? version : "?");
}

static gboolean check_not_being_forgotten(CroftEtcd *etcd, const char *name, CroftEtcdTxn *txn,
                                          GError **error)
{
    g_autofree char *key = g_strconcat(CROFT_FORGOTTEN_PREFIX, name, NULL);
    g_autoptr(CroftEtcdEntry) entry = croft_etcd_get(etcd, key, CROFT_ETCD_STALE_OK, NULL);

    croft_etcd_txn_expect(txn, key, 0);
    return entry == NULL ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("The cluster has not finished forgetting %s: run \"croftctl host forget "
                        "%s\" there again"),
                      name, name);
}

static gboolean enrol(const CroftMembership *membership, CroftEtcd *etcd,
                      const Candidate *candidate, const CroftEtcdEntry *token, GError **error)
{
    g_autoptr(GPtrArray) hosts = croft_roster_list(etcd, error);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_auto(GVariantDict) used = G_VARIANT_DICT_INIT(token->value);
    const char *no_etcd = croft_vardict_text(candidate->request, "noEtcd");
    gint64 revision = 0;

    if (hosts == NULL || !check_not_being_forgotten(etcd, candidate->name, txn, error))
        return FALSE;
    for (guint i = 0; i < hosts->len; i++) {
        const CroftEtcdEntry *host = hosts->pdata[i];

        if (!check_against(host, candidate, error))
            return FALSE;
        if (g_str_equal(croft_roster_name(host), candidate->name))
            revision = host->revision;
    }
    if (no_etcd != NULL && membership->has_own_etcd && hosts->len < CROFT_ETCD_VOTERS)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE, "%s", no_etcd);

    g_variant_dict_insert(&used, "usedBy", "s", candidate->id);
    croft_etcd_txn_expect(txn, token->key, token->revision);
    croft_etcd_txn_put(txn, token->key, g_variant_dict_end(&used),
                       croft_vardict_number(token->value, "lease"));
    croft_roster_add_put(txn, revision, candidate->name, candidate->address, candidate->id,
                         candidate->version);
    return croft_roster_commit(etcd, txn, error);
}

static gboolean add_file(GVariantDict *files, const char *file, GError **error)
{
    g_autofree char *text = croft_cluster_file_read(file, error);

    if (text != NULL)
        g_variant_dict_insert_value(files, file,
                                    g_variant_new_take_string(g_utf8_make_valid(text, -1)));
    return text != NULL;
}

static GVariant *welcome(const CroftMembership *membership, GError **error)
{
    g_auto(GVariantDict) answer = G_VARIANT_DICT_INIT(NULL);

    if (!add_file(&answer, CROFT_AUTHORITY_FILE, error) ||
        !add_file(&answer, CROFT_AUTHORITY_KEY_FILE, error) ||
        (!membership->has_own_etcd && membership->etcd_identity != NULL &&
         !(add_file(&answer, CROFT_ETCD_AUTHORITY_FILE, error) &&
           add_file(&answer, CROFT_ETCD_IDENTITY_FILE, error))))
        return NULL;
    g_variant_dict_insert_value(&answer, "membership", croft_membership_describe(membership));
    return g_variant_dict_end(&answer);
}

GVariant *croft_cluster_admit(CroftDaemon *daemon, GVariant *request, GError **error)
{
    g_autoptr(CroftMembership) membership = get_membership(daemon, error);
    g_autoptr(CroftEtcdHttp) etcd =
        membership != NULL ? croft_daemon_get_etcd(daemon, error) : NULL;
    Candidate candidate;

    if (etcd == NULL || !read_candidate(request, &candidate, error))
        return NULL;

    g_autoptr(CroftEtcdEntry) token = get_token(etcd, &candidate, error);
    if (token == NULL || !check_fit(membership, &candidate, token, error) ||
        !enrol(membership, etcd, &candidate, token, error))
        return NULL;
    g_message("The host %s, at %s, joins the cluster", candidate.name, candidate.address);
    return welcome(membership, error);
}
