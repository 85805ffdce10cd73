/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/options.h"

#include <glib/gi18n.h>

#include "gateway/e2b/handlers.h"

#define EGRESS(in) in "allowOut " in "denyOut " in "dnsServers " in "rules " in "egressProxy "
#define SELECTOR "process.pid process.tag "
#define TERMINAL "pty.size.rows pty.size.cols "
#define WATCH "path recursive includeEntry allowNetworkMounts"
#define FILES "?path ?username ?signature ?signature_expiration"
#define PAGE "?limit ?nextToken "

/*
 * A name with a dot is a member of an object, or of each object in a list, and one with a question
 * mark is in the query. A handler may itself refuse one, to say what to use instead. "secure" and
 * "requireHealthyGuest" always hold, and a key has only one team. The SDK itself has acted on a
 * step's last three.
 */
static const struct {
    CroftE2bFunc handler;
    const char *names;
} known[] = {
    {croft_e2b_create,
     "templateID timeout cpuCount memoryMB metadata envVars secure mcp iam autoPause "
     "autoPauseMemory autoResume.enabled pausedRetentionSeconds allow_internet_access "
     "volumeMounts.name volumeMounts.path network.allowPublicTraffic network.exposeLocalhostPorts "
     "network.maskRequestHost network.httpsPorts " EGRESS("network.")},
    {croft_e2b_fork, "timeout count"},
    {croft_e2b_connect, "timeout memory cpuCount memoryMB autoPause"},
    {croft_e2b_set_timeout, "timeout"},
    {croft_e2b_refresh, "duration"},
    {croft_e2b_set_retention, "pausedRetentionSeconds"},
    {croft_e2b_pause, "memory requireHealthyGuest"},
    {croft_e2b_kill, ""},
    {croft_e2b_set_network, EGRESS("") "allow_internet_access"},
    {croft_e2b_get_info, ""},
    {croft_e2b_list, PAGE "?metadata ?state ?order ?startedAfter ?template"},
    {croft_e2b_get_metrics, "?start ?end"},
    {croft_e2b_list_metrics, "?sandbox_ids"},
    {croft_e2b_get_logs, "?start ?limit"},
    {croft_e2b_snapshot, "name memory"},
    {croft_e2b_list_snapshots, PAGE "?sandboxID ?name"},

    {croft_e2b_request_build,
     "name alias tags teamID cpuCount memoryMB maxCpuCount maxMemoryMB minFreeDiskMb"},
    {croft_e2b_start_build, "fromImage fromTemplate fromImageRegistry force startCmd readyCmd "
                            "steps.type steps.args steps.filesHash steps.force "
                            "steps.forceUpload steps.resolveSymlinks steps.gzip"},
    {croft_e2b_get_build_status, "?logsOffset ?limit"},
    {croft_e2b_get_templates, PAGE "?teamID"},
    {croft_e2b_get_builds, PAGE "?statuses ?tags"},
    {croft_e2b_update_template, "public"},
    {croft_e2b_delete_template, ""},
    {croft_e2b_assign_tags, "target tags"},
    {croft_e2b_remove_tags, "name tags"},

    {croft_e2b_create_volume, "name"},
    {croft_e2b_list_volumes, ""},
    {croft_e2b_get_volume, ""},
    {croft_e2b_delete_volume, ""},
    {croft_e2b_volume_stat, "?path"},
    {croft_e2b_volume_change, "?path uid gid mode"},
    {croft_e2b_volume_remove, "?path"},
    {croft_e2b_volume_list_dir, "?path ?depth"},
    {croft_e2b_volume_make_dir, "?path ?uid ?gid ?mode ?force"},
    {croft_e2b_volume_read, "?path"},
    {croft_e2b_volume_write, "?path ?uid ?gid ?mode ?force"},

    {croft_e2b_process_start,
     TERMINAL "process.cmd process.args process.envs process.cwd tag stdin"},
    {croft_e2b_process_connect, SELECTOR},
    {croft_e2b_process_list, ""},
    {croft_e2b_process_update, SELECTOR TERMINAL},
    {croft_e2b_process_send_input, SELECTOR "input.stdin input.pty"},
    {croft_e2b_process_close_stdin, SELECTOR},
    {croft_e2b_process_send_signal, SELECTOR "signal"},
    {croft_e2b_stat, "path"},
    {croft_e2b_make_dir, "path"},
    {croft_e2b_move, "source destination"},
    {croft_e2b_list_dir, "path depth"},
    {croft_e2b_remove, "path"},
    {croft_e2b_watch_dir, WATCH},
    {croft_e2b_create_watcher, WATCH},
    {croft_e2b_get_watcher_events, "watcherId"},
    {croft_e2b_remove_watcher, "watcherId"},
    {croft_e2b_download, FILES},
    {croft_e2b_upload, FILES},
};

static gboolean fail_unknown(const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);

    return croft_e2b_fail_unsupported(error, quoted, _("leave that option out"));
}

static gboolean has_members(GStrv names, const char *prefix)
{
    while (*names != NULL && !g_str_has_prefix(*names, prefix))
        names++;
    return *names != NULL;
}

/* A value of the wrong type is left to the handler. */
static gboolean check_members(GVariant *value, const char *prefix, GStrv names, GError **error)
{
    gboolean is_list = g_variant_is_of_type(value, G_VARIANT_TYPE("av"));

    if (!is_list && !g_variant_is_of_type(value, G_VARIANT_TYPE_VARDICT))
        return TRUE;
    for (gsize i = 0; i < g_variant_n_children(value); i++) {
        g_autoptr(GVariant) member = NULL;
        g_autofree char *key = NULL;

        if (is_list) {
            g_variant_get_child(value, i, "v", &member);
            if (!check_members(member, prefix, names, error))
                return FALSE;
            continue;
        }
        g_variant_get_child(value, i, "{sv}", &key, &member);

        g_autofree char *name = g_strconcat(prefix, key, NULL);
        g_autofree char *inner = g_strconcat(name, ".", NULL);
        if (g_variant_is_of_type(member, G_VARIANT_TYPE_MAYBE) ||
            g_strv_contains((const char *const *)names, name))
            continue;
        if (!(has_members(names, inner) ? check_members(member, inner, names, error)
                                        : fail_unknown(name, error)))
            return FALSE;
    }
    return TRUE;
}

static gboolean check_query(GHashTable *query, GStrv names, GError **error)
{
    GHashTableIter each;
    gpointer key;

    for (g_hash_table_iter_init(&each, query); g_hash_table_iter_next(&each, &key, NULL);) {
        g_autofree char *name = g_strconcat("?", key, NULL);

        if (!g_strv_contains((const char *const *)names, name))
            return fail_unknown(key, error);
    }
    return TRUE;
}

gboolean croft_e2b_check_options(CroftE2bCall *call, CroftE2bFunc handler, GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(known); i++) {
        if (known[i].handler != handler)
            continue;

        g_auto(GStrv) names = g_strsplit(known[i].names, " ", -1);
        return check_query(call->query, names, error) &&
               (call->body == NULL || check_members(call->body, "", names, error));
    }
    return TRUE;
}
