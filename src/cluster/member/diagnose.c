/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/diagnose.h"

#include <glib/gi18n.h>

#include "cluster/member/certificate.h"
#include "cluster/member/etcd-members.h"
#include "cluster/member/etcd-unit.h"
#include "cluster/member/files.h"
#include "cluster/member/roster.h"
#include "common/finding.h"
#include "common/json.h"
#include "common/quantity.h"

/* Renewal begins well before this. */
#define EXPIRY_WARNING (14 * G_TIME_SPAN_DAY)

static void check_certificate(GVariantBuilder *findings, const char *file, const char *fix)
{
    g_autofree char *text = croft_cluster_file_read(file, NULL);

    if (text == NULL || !croft_certificate_lasts(text, 0))
        croft_finding_add(findings, "certificate", "error", fix, _("%s/%s is not valid now"),
                          CROFT_CLUSTER_DIR, file);
    else if (!croft_certificate_lasts(text, EXPIRY_WARNING))
        croft_finding_add(findings, "certificate", "warning", fix, _("%s/%s expires soon"),
                          CROFT_CLUSTER_DIR, file);
    else
        croft_finding_add(findings, "certificate", "ok", NULL, _("%s/%s is valid"),
                          CROFT_CLUSTER_DIR, file);
}

static void check_member(GVariantBuilder *findings, const CroftMembership *membership,
                         const char *url)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) status = croft_etcd_member_get_status(membership, url, &error);

    if (status == NULL) {
        croft_finding_add(findings, "etcd", "warning",
                          membership->has_own_etcd
                              ? _("See \"journalctl -u croft-etcd\" on that host, and open its TCP "
                                  "ports 7472 and 7473 to the others")
                              : _("Bring that member back"),
                          _("%s does not answer: %s"), url, error->message);
        return;
    }

    g_autoptr(GVariant) alarms = g_variant_lookup_value(status, "errors", NULL);
    g_autofree char *said = alarms != NULL ? croft_json_format(alarms) : NULL;
    g_autofree char *size = croft_bytes_format(croft_etcd_number(status, "dbSize"));
    if (said != NULL && strstr(said, "alarm:") != NULL)
        croft_finding_add(findings, "etcd", "error",
                          _("Make room, then run etcdctl's \"defrag\" and \"alarm disarm\""),
                          _("%s takes no changes: %s"), url, said);
    else
        croft_finding_add(findings, "etcd", "ok", NULL, _("%s answers, and holds %s"), url, size);
}

static void check_voters(GVariantBuilder *findings, const CroftMembership *membership, guint hosts)
{
    guint voters = g_strv_length(membership->etcd_urls);

    if (membership->has_own_etcd && voters < MIN(hosts, CROFT_ETCD_VOTERS))
        croft_finding_add(findings, "quorum", "warning",
                          _("Install etcd-server on another host, open its TCP ports 7472 and "
                            "7473, and see \"journalctl -u croft-clusterd -u croft-etcd\" there"),
                          _("Only %u of %u hosts are members of etcd"), voters, hosts);
    else if (membership->has_own_etcd && voters == 2)
        croft_finding_add(findings, "quorum", "ok", NULL,
                          _("etcd has a quorum. With two hosts, it needs both"));
    else
        croft_finding_add(findings, "quorum", "ok", NULL, _("etcd has a quorum"));
}

static void check_quorum(GVariantBuilder *findings, const CroftMembership *membership,
                         CroftEtcd *etcd)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) hosts = croft_roster_list(etcd, &error);
    g_autoptr(GPtrArray) marks = hosts != NULL ? croft_etcd_list(etcd, CROFT_FORGOTTEN_PREFIX,
                                                                 CROFT_ETCD_CURRENT, NULL, &error)
                                               : NULL;

    if (marks == NULL) {
        croft_finding_add(findings, "quorum", "error",
                          _("Bring back etcd's members. If one is gone for good, run \"croftctl "
                            "host forget HOST\""),
                          _("Changes are refused: %s"), error->message);
        return;
    }
    check_voters(findings, membership, hosts->len);
    for (guint i = 0; i < marks->len; i++) {
        const char *name =
            ((CroftEtcdEntry *)marks->pdata[i])->key + strlen(CROFT_FORGOTTEN_PREFIX);
        g_autofree char *fix = g_strconcat("croftctl host forget ", name, NULL);

        croft_finding_add(findings, "cluster", "warning", fix, _("%s is only half forgotten"),
                          name);
    }
}

GVariant *croft_cluster_diagnose(CroftDaemon *daemon, GError **error)
{
    g_auto(GVariantBuilder) findings = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (croft_cluster_file_exists(CROFT_LEAVING_FILE)) {
        croft_finding_add(&findings, "cluster", "warning", "croftctl cluster leave",
                          _("This host has left its cluster, but has yet to tell the others"));
        return g_variant_builder_end(&findings);
    }

    g_autoptr(CroftMembership) membership = croft_daemon_get_membership(daemon, error);
    g_autoptr(CroftEtcdHttp) etcd =
        membership != NULL ? croft_daemon_get_etcd(daemon, error) : NULL;
    if (etcd == NULL)
        return NULL;
    if (membership->is_forgotten) {
        croft_finding_add(&findings, "cluster", "error",
                          _("Run \"croftctl cluster leave\". It can then join again"),
                          _("The cluster has forgotten this host"));
        return g_variant_builder_end(&findings);
    }
    if (membership->is_confirmed)
        croft_finding_add(&findings, "cluster", "ok", NULL, _("This host is %s, at %s"),
                          membership->name, membership->address);
    else
        croft_finding_add(&findings, "cluster", "error",
                          _("Repeat the command, or run \"croftctl cluster leave\""),
                          _("This host has not finished joining its cluster"));
    check_certificate(&findings, CROFT_IDENTITY_FILE,
                      _("Check the clock, and see \"journalctl -u croft-clusterd\""));
    if (!membership->has_own_etcd && membership->etcd_identity != NULL)
        check_certificate(&findings, CROFT_ETCD_IDENTITY_FILE,
                          _("Put a new certificate and its key in that file, and run \"systemctl "
                            "restart croft-clusterd\""));
    check_quorum(&findings, membership, etcd);
    for (char **url = membership->etcd_urls; *url != NULL; url++)
        check_member(&findings, membership, *url);
    return g_variant_builder_end(&findings);
}
