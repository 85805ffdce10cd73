/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/wireguard.h"

#include <glib/gstdio.h>

#include "network/host-routes.h"
#include "network/links.h"
#include "network/namespace.h"
#include "network/program.h"

#define KEY_FILE CROFT_RUN_DIR "/network/wireguard-key"
#define HOSTS_FILE CROFT_RUN_DIR "/network/hosts-1"
#define HOSTS_TYPE "a(sss)"
#define KEY_PATTERN "^[A-Za-z0-9+/]{43}=\\z"
#define UNIT "croft-wireguard.service"
#define START_TIMEOUT (10 * G_TIME_SPAN_SECOND)
#define START_POLL (100 * G_TIME_SPAN_MILLISECOND)
/* Both ends send, so a firewall that admits replies lets each through. Such forget after 30. */
#define KEEPALIVE_SECONDS 25
/* WireGuard makes a new handshake after 120, and gives a session up after this. */
#define SESSION_SECONDS 180

static struct {
    int netns;
    const CroftSettings *settings;

    GMutex lock; /* guards the rest */
    GVariant *hosts;
    CroftHostRoutes *routes;
    guint configured; /* the index of the link, if it has the present hosts and routes */
} self;

static void route_remote(const CroftPolicy *policy, gpointer unused)
{
    croft_wireguard_route(policy->address_index, policy->host);
}

void croft_wireguard_start(CroftEnforcer *enforcer)
{
    g_autofree char *path = croft_path(HOSTS_FILE);
    char *bytes = NULL;
    gsize length = 0;

    g_file_get_contents(path, &bytes, &length, NULL);
    self.netns = enforcer->netns;
    self.settings = &enforcer->settings;
    self.routes = croft_host_routes_new(&enforcer->settings.subnet);
    self.hosts = g_variant_ref_sink(
        g_variant_new_from_data(G_VARIANT_TYPE(HOSTS_TYPE), bytes, length, FALSE, g_free, bytes));
    croft_enforcer_foreach_remote(enforcer, route_remote, NULL);
}

static char *get_private_key(GError **error)
{
    g_autofree char *path = croft_path(KEY_FILE);
    g_autofree char *key = NULL;

    if (g_file_get_contents(path, &key, NULL, NULL))
        return g_steal_pointer(&key);
    key = croft_namespace_run(CROFT_NAMESPACE_HOST, (const char *[]){"wg", "genkey", NULL}, "",
                              error);
    if (key == NULL || !g_file_set_contents_full(path, g_strchomp(key), -1,
                                                 G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
        return NULL;
    self.configured = 0;
    return g_steal_pointer(&key);
}

char *croft_wireguard_get_key(GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    g_autofree char *private = get_private_key(error);
    char *public = private != NULL
                       ? croft_namespace_run(CROFT_NAMESPACE_HOST,
                                             (const char *[]){"wg", "pubkey", NULL}, private, error)
                       : NULL;

    return public != NULL ? g_strchomp(public) : NULL;
}

static char *make_configuration(const char *private_key)
{
    g_autoptr(GHashTable) by_host = croft_host_routes_list(self.routes);
    GString *text = g_string_new(NULL);
    const char *name, *address, *key;
    GVariantIter each;

    g_string_printf(text, "[Interface]\nPrivateKey = %s\nListenPort = %d\n", private_key,
                    CROFT_WIREGUARD_PORT);
    g_variant_iter_init(&each, self.hosts);
    while (g_variant_iter_next(&each, "(&s&s&s)", &name, &address, &key)) {
        const GArray *ranges = g_hash_table_lookup(by_host, name);
        gboolean is_ipv6 = strchr(address, ':') != NULL;

        g_string_append_printf(
            text, "[Peer]\nPublicKey = %s\nEndpoint = %s%s%s:%d\nPersistentKeepalive = %d\n", key,
            is_ipv6 ? "[" : "", address, is_ipv6 ? "]" : "", CROFT_WIREGUARD_PORT,
            KEEPALIVE_SECONDS);
        for (guint i = 0; ranges != NULL && i < ranges->len; i++) {
            g_autofree char *range = croft_range_format(&g_array_index(ranges, CroftRange, i));

            g_string_append_printf(text, "AllowedIPs = %s\n", range);
        }
    }
    return g_string_free(text, FALSE);
}

static gboolean configure(int netns, GError **error)
{
    static const char *const argv[] = {"wg", "syncconf", CROFT_WIREGUARD_LINK, "/dev/stdin", NULL};
    g_autofree char *key = get_private_key(error);
    g_autofree char *text = key != NULL ? make_configuration(key) : NULL;
    g_autofree char *output = text != NULL ? croft_namespace_run(netns, argv, text, error) : NULL;

    return output != NULL;
}

static gboolean start_unit(GError **error)
{
    g_autoptr(GDBusConnection) bus = g_bus_get_sync(G_BUS_TYPE_SYSTEM, NULL, error);
    g_autoptr(GVariant) job =
        bus != NULL ? g_dbus_connection_call_sync(bus, "org.freedesktop.systemd1",
                                                  "/org/freedesktop/systemd1",
                                                  "org.freedesktop.systemd1.Manager", "RestartUnit",
                                                  g_variant_new("(ss)", UNIT, "replace"), NULL,
                                                  G_DBUS_CALL_FLAGS_NONE, -1, NULL, error)
                    : NULL;

    return job != NULL;
}

/* wireguard-go looks its link up by name until it answers, so the move must wait for that. */
static gboolean start_in_userspace(GError **error)
{
    gint64 deadline = g_get_monotonic_time() + START_TIMEOUT;
    g_autofree char *program = g_find_program_in_path("wireguard-go");

    if (program == NULL)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          "The kernel has no WireGuard, and wireguard-go is not installed");
    if (!start_unit(error))
        return FALSE;
    while (g_get_monotonic_time() < deadline) {
        g_usleep(START_POLL);
        if (croft_links_find(CROFT_NAMESPACE_HOST, CROFT_WIREGUARD_LINK) != 0 &&
            configure(CROFT_NAMESPACE_HOST, NULL))
            return TRUE;
    }
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE, UNIT " did not start");
}

static gboolean make_link(GError **error)
{
    gboolean is_supported = TRUE;

    /* An earlier run may have been cut short. */
    if (!croft_links_remove(CROFT_NAMESPACE_HOST, CROFT_WIREGUARD_LINK, error) ||
        !croft_links_make_wireguard(&is_supported, error))
        return FALSE;
    return (is_supported ? configure(CROFT_NAMESPACE_HOST, error) : start_in_userspace(error)) &&
           croft_links_adopt_wireguard(self.netns, error);
}

static gboolean repair(GError **error)
{
    if (g_variant_n_children(self.hosts) == 0)
        return TRUE;

    guint index = croft_links_find(self.netns, CROFT_WIREGUARD_LINK);
    if (index == 0 ? !make_link(error) : index != self.configured && !configure(self.netns, error))
        return FALSE;
    self.configured = croft_links_find(self.netns, CROFT_WIREGUARD_LINK);
    return croft_links_route_wireguard(self.netns, self.settings, error);
}

/* systemd starts no unit then. */
static gboolean is_shutting_down(const GError *failure)
{
    g_autofree char *name = g_dbus_error_get_remote_error(failure);

    return g_strcmp0(name, "org.freedesktop.systemd1.TransactionIsDestructive") == 0;
}

gboolean croft_wireguard_repair(GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    g_autoptr(GError) failure = NULL;

    if (repair(&failure) || is_shutting_down(failure))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

void croft_wireguard_try_repair(void)
{
    g_autoptr(GError) error = NULL;

    if (!croft_wireguard_repair(&error))
        g_debug("The link to the other hosts is not up: %s", error->message);
}

/* They are written into WireGuard's configuration. */
static gboolean check_hosts(GVariant *hosts, GError **error)
{
    const char *name, *address, *key;
    GVariantIter each;

    g_variant_iter_init(&each, hosts);
    while (g_variant_iter_next(&each, "(&s&s&s)", &name, &address, &key)) {
        g_autoptr(GInetAddress) parsed = g_inet_address_new_from_string(address);
        g_autofree char *quoted = croft_quote(name);

        if (parsed == NULL || !g_regex_match_simple(KEY_PATTERN, key, 0, 0))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              "The host %s needs an IP address and a WireGuard key", quoted);
    }
    return TRUE;
}

static gboolean replace_hosts(GVariant *hosts, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    g_autofree char *path = croft_path(HOSTS_FILE);
    gsize size = g_variant_get_size(hosts);

    if (g_variant_equal(hosts, self.hosts))
        return TRUE;
    /* wireguard-go ends with its link. */
    if ((size == 0 && !croft_links_remove(self.netns, CROFT_WIREGUARD_LINK, error)) ||
        !g_file_set_contents_full(path, size > 0 ? g_variant_get_data(hosts) : "", (gssize)size,
                                  G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
        return FALSE;
    g_variant_unref(self.hosts);
    self.hosts = g_variant_ref(hosts);
    self.configured = 0;
    return TRUE;
}

gboolean croft_wireguard_set_hosts(GVariant *hosts, GError **error)
{
    if (!check_hosts(hosts, error) || !replace_hosts(hosts, error))
        return FALSE;
    croft_wireguard_try_repair();
    return TRUE;
}

gboolean croft_wireguard_route(guint32 address_index, const char *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    if (!croft_host_routes_add(self.routes, address_index, host))
        return FALSE;
    self.configured = 0;
    return TRUE;
}

void croft_wireguard_add_addresses(GArray *addresses)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    const char *address;
    GVariantIter each;
    CroftRange range;

    g_variant_iter_init(&each, self.hosts);
    while (g_variant_iter_next(&each, "(&s&s&s)", NULL, &address, NULL)) {
        if (croft_range_parse(address, &range, NULL))
            g_array_append_val(addresses, range);
    }
}

GStrv croft_wireguard_list_silent(GError **error)
{
    static const char *const argv[] = {"wg", "show", CROFT_WIREGUARD_LINK, "latest-handshakes",
                                       NULL};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    g_autoptr(GStrvBuilder) silent = g_strv_builder_new();
    g_autofree char *listing = NULL;
    const char *name, *key;
    GVariantIter each;

    if (g_variant_iter_init(&each, self.hosts) == 0) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, "There are no other hosts");
        return NULL;
    }
    if (!repair(error) || (listing = croft_namespace_run(self.netns, argv, "", error)) == NULL)
        return NULL;
    while (g_variant_iter_next(&each, "(&s&s&s)", &name, NULL, &key)) {
        const char *line = strstr(listing, key);
        gint64 time = line != NULL ? g_ascii_strtoll(line + strlen(key), NULL, 10) : 0;

        if (g_get_real_time() / G_USEC_PER_SEC - time > SESSION_SECONDS)
            g_strv_builder_add(silent, name);
    }
    return g_strv_builder_end(silent);
}
