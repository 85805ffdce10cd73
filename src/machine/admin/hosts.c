/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/admin/hosts.h"

#include <glib/gi18n.h>

#include "cluster/membership.h"
#include "cluster/release.h"
#include "common/bus-names.h"
#include "common/finding.h"
#include "common/vardict.h"
#include "machine/base/peer.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/s3.h"

/* Above the longest that any of its methods waits. */
#define CALL_TIMEOUT_MS (5 * 60 * 1000)
/* Keys expire, and events are ordered, by each host's own clock. */
#define CLOCKS_APART_MAX (2 * G_TIME_SPAN_SECOND)

GVariant *croft_hosts_call(const char *method, GVariant *options, const char *reply_type,
                           GError **error)
{
    g_autoptr(GVariant) parameters = g_variant_ref_sink(
        options != NULL ? g_variant_new_tuple(&options, 1) : g_variant_new("(a{sv})", NULL));
    g_autoptr(CroftPeer) clusterd =
        croft_peer_new("croft-clusterd", CROFT_CLUSTER_BUS_NAME, CALL_TIMEOUT_MS, error);
    g_autofree char *tuple = g_strconcat("(", reply_type, ")", NULL);
    g_autoptr(GVariant) reply =
        clusterd != NULL
            ? croft_peer_call_once(clusterd, method, parameters, tuple, -1, NULL, error)
            : NULL;

    if (reply == NULL || reply_type[0] == '\0')
        return g_steal_pointer(&reply);
    return g_variant_get_child_value(reply, 0);
}

gboolean croft_hosts_do(const char *method, GVariant *options, GError **error)
{
    g_autoptr(GVariant) reply = croft_hosts_call(method, options, "", error);

    return reply != NULL;
}

static gboolean has_file(const char *file)
{
    g_autofree char *path = croft_path(CROFT_CLUSTER_DIR "/%s", file);

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

gboolean croft_hosts_have_cluster(void)
{
    return has_file(CROFT_MEMBERSHIP_FILE) || has_file(CROFT_LEAVING_FILE);
}

void croft_hosts_finish_leave(CroftHost *host)
{
    if (has_file(CROFT_LEAVING_FILE))
        g_dbus_connection_call(croft_service_bus(host->service), "org.freedesktop.DBus",
                               "/org/freedesktop/DBus", "org.freedesktop.DBus",
                               "StartServiceByName",
                               g_variant_new("(su)", CROFT_CLUSTER_BUS_NAME, 0), NULL,
                               G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL, NULL);
}

static GVariant *describe(const CroftClusterHost *member, const CroftMembership *membership)
{
    g_auto(GVariantBuilder) fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "name", member->name);
    croft_vardict_add_text(&fields, "address", member->address);
    croft_vardict_add_text(&fields, "state", member->is_up ? "up" : "down");
    croft_vardict_add_flag(
        &fields, "etcd",
        membership != NULL &&
            g_strv_contains((const char *const *)membership->etcd_hosts, member->name));
    croft_vardict_add_text(&fields, "version", croft_vardict_text(member->status, "version"));
    g_variant_builder_add(&fields, "{sv}", "status", member->status);
    return g_variant_builder_end(&fields);
}

GVariant *croft_hosts_list(CroftHost *host)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (!croft_cluster_is_member(host)) {
        g_autoptr(GVariant) status =
            g_variant_ref_sink(g_variant_new_parsed("{'version': <%s>}", PACKAGE_VERSION));
        CroftClusterHost alone = {(char *)croft_cluster_get_name(host), NULL, TRUE, status};

        g_variant_builder_add_value(&list, describe(&alone, NULL));
        return g_variant_builder_end(&list);
    }

    g_autoptr(CroftMembership) membership = croft_membership_load(NULL);
    g_autoptr(GPtrArray) members = croft_cluster_list_hosts(host);
    for (guint i = 0; i < members->len; i++)
        g_variant_builder_add_value(&list, describe(members->pdata[i], membership));
    return g_variant_builder_end(&list);
}

GVariant *croft_hosts_inspect(CroftRemoteCall *call, GError **error)
{
    return g_variant_new_parsed("{'version': <%s>, 'time': <%x>, 'settings': <%@a{ss}>}",
                                PACKAGE_VERSION, g_get_real_time(),
                                croft_settings_describe_shared(&call->host->settings));
}

/* Its clock was read between @asked and @answered. Returns whether all is well. */
static gboolean check_peer(CroftHost *host, const CroftRemoteAnswer *peer, gint64 asked,
                           gint64 answered, GVariantBuilder *findings)
{
    if (peer->result == NULL) {
        croft_finding_add(findings, "hosts", "warning",
                          _("Start Croft there, and open TCP port 7471 between the hosts. If it is "
                            "gone for good, run \"croftctl host forget HOST\""),
                          _("%s does not answer: %s"), peer->host, peer->error->message);
        return FALSE;
    }

    const char *version = croft_vardict_text(peer->result, "version");
    gint64 time = croft_vardict_number(peer->result, "time");
    GTimeSpan apart = MAX(asked - time, time - answered);
    g_autoptr(GVariant) own = g_variant_ref_sink(croft_settings_describe_shared(&host->settings));
    g_autoptr(GVariant) other = g_variant_lookup_value(peer->result, "settings", NULL);
    g_autofree char *differences = croft_settings_compare_shared(other, own);
    gboolean is_compatible = croft_releases_are_compatible(version, PACKAGE_VERSION);

    if (!is_compatible)
        croft_finding_add(findings, "versions", "error", _("Upgrade the older host"),
                          _("%s has Croft %s, more than one release from this host's %s"),
                          peer->host, version != NULL ? version : "?", PACKAGE_VERSION);
    if (apart > CLOCKS_APART_MAX)
        croft_finding_add(findings, "clocks", "warning",
                          _("Run \"timedatectl set-ntp true\" on both hosts"),
                          _("The clock of %s is %.0f seconds from this host's"), peer->host,
                          (double)apart / G_TIME_SPAN_SECOND);
    if (differences != NULL)
        croft_finding_add(findings, "settings", "error",
                          _("Make them the same in croft.conf, and run \"systemctl restart "
                            "croft-machined\""),
                          _("Unlike this host, %s has %s"), peer->host, differences);
    return is_compatible && apart <= CLOCKS_APART_MAX && differences == NULL;
}

static void check_peers(CroftHost *host, GVariantBuilder *findings)
{
    gint64 asked = g_get_real_time();
    g_autoptr(GPtrArray) answers =
        croft_remote_call_all(host, &(CroftRemoteRequest){CROFT_HOSTS_INSPECT});
    gint64 answered = g_get_real_time();
    gboolean are_well = TRUE;

    for (guint i = 0; i < answers->len; i++)
        are_well &= check_peer(host, answers->pdata[i], asked, answered, findings);
    if (are_well)
        croft_finding_add(findings, "hosts", "ok", NULL,
                          _("All hosts (%u) answer, and their versions, clocks and settings agree"),
                          answers->len);
}

static void check_s3(CroftHost *host, GVariantBuilder *findings)
{
    g_autoptr(GError) error = NULL;

    if (croft_s3_check(host, &error))
        croft_finding_add(findings, "s3", "ok", NULL, _("The bucket %s answers"),
                          host->settings.s3_bucket);
    else
        croft_finding_add(
            findings, "s3", "error",
            _("Install rclone, and check S3Endpoint, S3Bucket and /etc/croft/s3-credentials"), "%s",
            error->message);
}

void croft_hosts_diagnose(CroftHost *host, GVariantBuilder *findings)
{
    if (!croft_hosts_have_cluster())
        return;

    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) found = croft_hosts_call("Diagnose", NULL, "aa{sv}", &error);
    if (found == NULL) {
        croft_finding_add(findings, "cluster", "error",
                          _("Fix what \"journalctl -u croft-clusterd\" shows"), "%s",
                          error->message);
        return;
    }
    croft_findings_add_all(findings, found);

    g_autoptr(CroftMembership) membership = croft_membership_load(NULL);
    if (membership != NULL && !membership->is_forgotten && croft_cluster_is_member(host))
        check_peers(host, findings);
    if (croft_s3_is_configured(host))
        check_s3(host, findings);
}
