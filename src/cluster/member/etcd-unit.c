/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/etcd-unit.h"

#include <glib/gi18n.h>

#include "cluster/member/address.h"
#include "cluster/member/files.h"
#include "common/json.h"

#define PROGRAM "/usr/bin/etcd"
#define UNIT "croft-etcd.service"
#define UNIT_PATH "/org/freedesktop/systemd1/unit/croft_2detcd_2eservice"
#define SYSTEMD "org.freedesktop.systemd1"
#define FOLDER "etcd"
/* The unit starts only if it exists. etcd reads YAML, of which JSON is a part. */
#define CONFIG_FILE FOLDER "/config.json"
#define CONFIG_VALUES_MAX 256
#define FORCE "force-new-cluster"
#define SNAPSHOT_COUNT 10000
#define STOP_TIMEOUT (30 * G_TIME_SPAN_SECOND)
#define STOP_POLL (50 * G_TIME_SPAN_MILLISECOND)

gboolean croft_etcd_unit_check_installed(GError **error)
{
    return g_file_test(PROGRAM, G_FILE_TEST_IS_EXECUTABLE) ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("This host has no etcd: run \"systemctl mask etcd; apt install "
                        "etcd-server\", and try again"));
}

gboolean croft_etcd_unit_exists(void)
{
    return croft_cluster_file_exists(CONFIG_FILE);
}

static GVariant *call_systemd(CroftDaemon *daemon, const char *path, const char *interface,
                              const char *method, GVariant *parameters, GError **error)
{
    GVariant *reply = g_dbus_connection_call_sync(
        croft_service_bus(croft_daemon_service(daemon)), SYSTEMD, path, interface, method,
        parameters, NULL, G_DBUS_CALL_FLAGS_NO_AUTO_START, -1, NULL, error);

    if (reply == NULL && error != NULL) {
        croft_error_normalize(*error);
        g_prefix_error(error, UNIT ": ");
    }
    return reply;
}

static gboolean queue_job(CroftDaemon *daemon, const char *method, GError **error)
{
    g_autoptr(GVariant) job = call_systemd(daemon, "/org/freedesktop/systemd1", SYSTEMD ".Manager",
                                           method, g_variant_new("(ss)", UNIT, "replace"), error);

    return job != NULL;
}

static gboolean stop(CroftDaemon *daemon, GError **error)
{
    static const char *const stopped[] = {"inactive", "failed", NULL};
    gint64 deadline = g_get_monotonic_time() + STOP_TIMEOUT;

    if (!queue_job(daemon, "StopUnit", error))
        return FALSE;
    for (; g_get_monotonic_time() < deadline; g_usleep(STOP_POLL)) {
        g_autoptr(GVariant) state = NULL;
        g_autoptr(GVariant) reply =
            call_systemd(daemon, UNIT_PATH, "org.freedesktop.DBus.Properties", "Get",
                         g_variant_new("(ss)", SYSTEMD ".Unit", "ActiveState"), error);

        if (reply == NULL)
            return FALSE;
        g_variant_get(reply, "(v)", &state);
        if (g_strv_contains(stopped, g_variant_get_string(state, NULL)))
            return TRUE;
    }
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("%s does not stop"), UNIT);
}

gboolean croft_etcd_unit_remove(CroftDaemon *daemon, GError **error)
{
    /* The configuration first, so that it never starts on a part of its data. */
    return !croft_cluster_file_exists(FOLDER) ||
           (croft_cluster_file_remove(CONFIG_FILE, error) && stop(daemon, error) &&
            croft_cluster_file_remove(FOLDER, error));
}

static gboolean write_config(GVariant *config, GError **error)
{
    g_autofree char *json = croft_json_format(config);

    return croft_cluster_file_write(CONFIG_FILE, json, error);
}

gboolean croft_etcd_unit_create(CroftDaemon *daemon, const CroftMembership *membership,
                                const char *peers, GError **error)
{
    g_autofree char *data = croft_path(CROFT_CLUSTER_DIR "/" FOLDER "/data");
    g_autofree char *client =
        croft_host_address_to_url(membership->address, CROFT_ETCD_CLIENT_PORT);
    g_autofree char *peer = croft_host_address_to_url(membership->address, CROFT_ETCD_PEER_PORT);
    g_autofree char *alone = g_strconcat(membership->name, "=", peer, NULL);
    g_autoptr(GVariant) tls = g_variant_ref_sink(
        g_variant_new_parsed("{'cert-file': <%s>, 'key-file': <%s>, 'trusted-ca-file': <%s>, "
                             "'client-cert-auth': <true>}",
                             membership->identity, membership->identity, membership->authority));
    /* The timeouts are twice etcd's own, since guests may keep the processors and the disk busy. */
    g_autoptr(GVariant) config = g_variant_ref_sink(g_variant_new_parsed(
        "{'name': <%s>, 'data-dir': <%s>,"
        " 'listen-client-urls': <%s>, 'advertise-client-urls': <%s>,"
        " 'listen-peer-urls': <%s>, 'initial-advertise-peer-urls': <%s>,"
        " 'initial-cluster': <%s>, 'initial-cluster-state': <%s>, 'initial-cluster-token': <%s>,"
        " 'client-transport-security': <%@a{sv}>, 'peer-transport-security': <%@a{sv}>,"
        " 'enable-grpc-gateway': <true>, 'strict-reconfig-check': <true>, 'pre-vote': <true>,"
        " 'heartbeat-interval': <200>, 'election-timeout': <2000>, 'snapshot-count': <%i>,"
        " 'auto-compaction-mode': <'periodic'>, 'auto-compaction-retention': <'5m'>,"
        " 'quota-backend-bytes': <%x>,"
        " 'logger': <'zap'>, 'log-outputs': <['stderr']>, 'log-level': <'warn'>}",
        membership->name, data, client, client, peer, peer, peers != NULL ? peers : alone,
        peers != NULL ? "existing" : "new", membership->id, tls, tls, SNAPSHOT_COUNT,
        CROFT_ETCD_SPACE));

    return croft_etcd_unit_remove(daemon, error) && write_config(config, error) &&
           queue_job(daemon, "StartUnit", error);
}

/*
 * A forced start drops the entries of the log that it does not know to be committed, although its
 * database may have them. So it takes snapshots, and starts once more: a member that joins later is
 * then sent the database, and does not replay the log.
 */
static gboolean set_force(CroftDaemon *daemon, gboolean force, GError **error)
{
    g_autofree char *json = croft_cluster_file_read(CONFIG_FILE, error);
    g_autoptr(GVariant) old =
        json != NULL ? croft_json_parse(json, strlen(json), CONFIG_VALUES_MAX, error) : NULL;

    if (old == NULL)
        return FALSE;

    g_auto(GVariantDict) config = G_VARIANT_DICT_INIT(old);
    if (!g_variant_dict_remove(&config, FORCE) && !force)
        return TRUE;
    if (force)
        g_variant_dict_insert(&config, FORCE, "b", TRUE);
    g_variant_dict_insert(&config, "snapshot-count", "i", force ? 1 : SNAPSHOT_COUNT);
    if (!write_config(g_variant_dict_end(&config), error))
        return FALSE;
    return stop(daemon, error) && queue_job(daemon, "StartUnit", error);
}

gboolean croft_etcd_unit_force_alone(CroftDaemon *daemon, GError **error)
{
    return set_force(daemon, TRUE, error);
}

gboolean croft_etcd_unit_end_force(CroftDaemon *daemon, GError **error)
{
    return set_force(daemon, FALSE, error);
}
