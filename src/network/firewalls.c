/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/firewalls.h"

#include <linux/netfilter/nfnetlink.h>
#include <poll.h>

#include "network/iptables.h"
#include "network/links.h"
#include "network/namespace.h"
#include "network/netlink.h"
#include "network/program.h"

#define FIREWALLD "org.fedoraproject.FirewallD1"
#define FIREWALLD_MS 20000
#define LOCK_SECONDS "5"
/* Polls for what has no notification: a transient failure, and a change to iptables-legacy. */
#define ROUND_MS 2000
#define PAUSE (100 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    const char *program;
    gboolean is_ipv6;
    const char *tables; /* for the legacy kind, which would load a table just to list it */
} Iptables;

static const Iptables kinds[] = {
    {"iptables-nft", FALSE},
    {"ip6tables-nft", TRUE},
    {"iptables-legacy", FALSE, "/proc/net/ip_tables_names"},
    {"ip6tables-legacy", TRUE, "/proc/net/ip6_tables_names"},
};

typedef struct {
    const CroftSettings *settings;
    int changes;
} Watch;

static gboolean has_legacy_table(const Iptables *kind)
{
    g_autofree char *names = NULL;

    return g_file_get_contents(kind->tables, &names, NULL, NULL) &&
           strstr(names, "filter\n") != NULL;
}

static gboolean update_iptables(const Iptables *kind, gboolean wanted, GError **error)
{
    g_autofree char *program = g_find_program_in_path(kind->program);

    if (program == NULL)
        return TRUE;

    g_autofree char *listing = croft_namespace_run(
        CROFT_NAMESPACE_HOST, (const char *[]){program, "--wait", LOCK_SECONDS, "-S", NULL}, "",
        error);
    g_autofree char *plan = listing != NULL ? croft_iptables_plan(listing, wanted) : NULL;
    if (plan == NULL)
        return listing != NULL;

    g_autofree char *restore = g_strconcat(program, "-restore", NULL);
    g_autofree char *output = croft_namespace_run(
        CROFT_NAMESPACE_HOST, (const char *[]){restore, "--wait", LOCK_SECONDS, "--noflush", NULL},
        plan, error);
    return output != NULL;
}

/* These methods all return a zone. */
static char *call_firewalld(const char *method, GVariant *parameters, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(parameters);
    g_autoptr(GDBusConnection) bus = g_bus_get_sync(G_BUS_TYPE_SYSTEM, NULL, error);
    g_autoptr(GVariant) reply =
        bus != NULL
            ? g_dbus_connection_call_sync(
                  bus, FIREWALLD, "/org/fedoraproject/FirewallD1", FIREWALLD ".zone", method, held,
                  G_VARIANT_TYPE("(s)"), G_DBUS_CALL_FLAGS_NO_AUTO_START, FIREWALLD_MS, NULL, error)
            : NULL;
    char *zone = NULL;

    if (reply != NULL)
        g_variant_get(reply, "(s)", &zone);
    return zone;
}

static char *get_zone(GError **error)
{
    return call_firewalld("getZoneOfInterface", g_variant_new("(s)", CROFT_HOST_LINK), error);
}

char *croft_firewalls_get_zone(void)
{
    return get_zone(NULL);
}

/* Any other zone is the administrator's choice. */
static gboolean update_firewalld(gboolean wanted, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *zone = get_zone(&failure);
    g_autofree char *changed = NULL;

    if (g_strcmp0(zone, wanted ? "" : CROFT_FIREWALLD_ZONE) == 0)
        changed =
            call_firewalld(wanted ? "addInterface" : "removeInterface",
                           g_variant_new("(ss)", CROFT_FIREWALLD_ZONE, CROFT_HOST_LINK), &failure);
    if (failure == NULL || g_error_matches(failure, G_DBUS_ERROR, G_DBUS_ERROR_NAME_HAS_NO_OWNER) ||
        g_error_matches(failure, G_DBUS_ERROR, G_DBUS_ERROR_SERVICE_UNKNOWN))
        return TRUE;
    g_dbus_error_strip_remote_error(failure);
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE, "firewalld: %s", failure->message);
}

/* Unless @all, only the firewalls that send no notification of changes. */
static gboolean update(gboolean ipv4, gboolean ipv6, gboolean all, GError **error)
{
    static GMutex lock;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    gboolean done = TRUE;

    for (const Iptables *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++) {
        if (kind->tables != NULL ? has_legacy_table(kind) : all)
            done &= update_iptables(kind, kind->is_ipv6 ? ipv6 : ipv4, done ? error : NULL);
    }
    return (!all || update_firewalld(ipv4, done ? error : NULL)) && done;
}

gboolean croft_firewalls_open(const CroftSettings *settings, GError **error)
{
    return update(TRUE, settings->prefix6.family != 0, TRUE, error);
}

gboolean croft_firewalls_close(GError **error)
{
    return update(FALSE, FALSE, TRUE, error);
}

static gpointer keep_open(gpointer data)
{
    const Watch *watch = data;
    char *last_error = NULL;

    for (gboolean changed = TRUE;;) {
        g_autoptr(GError) error = NULL;

        /* The rules may have changed between our reading and our writing, so this is no alarm. */
        if (!update(TRUE, watch->settings->prefix6.family != 0, changed || last_error != NULL,
                    &error) &&
            g_strcmp0(last_error, error->message) != 0)
            g_message("Cannot let sandboxes through the host's firewall: %s", error->message);
        g_free(last_error);
        last_error = error != NULL ? g_strdup(error->message) : NULL;

        changed = poll(&(struct pollfd){watch->changes, POLLIN}, 1, ROUND_MS) != 0;
        if (changed) {
            g_usleep(PAUSE);
            croft_netlink_drain(watch->changes, NULL, NULL);
        }
    }
    return NULL;
}

gboolean croft_firewalls_start(const CroftSettings *settings, GError **error)
{
    static Watch watch;

    watch = (Watch){settings, croft_netlink_open(CROFT_NAMESPACE_HOST, NETLINK_NETFILTER,
                                                 1 << (NFNLGRP_NFTABLES - 1), error)};
    if (watch.changes < 0)
        return FALSE;
    g_thread_unref(g_thread_new("firewalls", keep_open, &watch));
    return TRUE;
}
