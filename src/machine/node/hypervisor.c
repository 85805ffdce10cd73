/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/hypervisor.h"

#include <libvirt/libvirt-qemu.h>
#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>

#include "common/json.h"
#include "common/vardict.h"

#define ATTEMPTS 4
#define RETRY_DELAY (250 * G_TIME_SPAN_MILLISECOND)
#define REPLY_VALUES_MAX 4096
#define NO_SPACE "No space left on device"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(virConnect, virConnectClose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(virDomain, virDomainFree)

/* The daemon's defaults. Starts leave a connection's worth of its workers to other calls. */
#define CALLS_ON_A_CONNECTION 5
#define DAEMON_WORKERS 20
#define CONNECTIONS_OF_A_KIND_MAX (DAEMON_WORKERS / CALLS_ON_A_CONNECTION - 1)

/* Slow calls have connections of their own, and a large host has several of each kind. */
typedef enum {
    QUICK,
    STARTS,
    ENDS,
    EVENTS,
    N_KINDS
} ConnectionKind;

#define N_CONNECTIONS (N_KINDS * CONNECTIONS_OF_A_KIND_MAX)

typedef struct {
    GMutex lock;
    virConnect *handle;
    int callback;        /* libvirt's id for our events, or -1 */
    GHashTable *domains; /* by machine: looking one up costs a call of its own */
} Connection;

struct CroftHypervisor {
    char *uri;
    CroftGuestEventFunc on_event;
    gpointer data;
    Connection connections[N_CONNECTIONS];
    guint connections_of_a_kind;
    gint calls[N_KINDS];
    gint must_probe;
    gint subscriptions;
};

/* Returns what libvirt did: below 0 for failure. */
typedef int (*DomainFunc)(virDomain *domain, gpointer data);

static void ignore_error(void *data, virErrorPtr error)
{
}

static gboolean fail_libvirt(virConnect *handle, GError **error)
{
    g_autofree char *message = g_strdup(virGetLastErrorMessage());
    int cause = virGetLastErrorCode();
    CroftError code = CROFT_ERROR_INTERNAL;

    /* A dead connection is not always known to be so until it is used again. */
    if (handle == NULL || virConnectNumOfDomains(handle) < 0)
        code = CROFT_ERROR_UNAVAILABLE;
    else if (cause == VIR_ERR_NO_DOMAIN)
        code = CROFT_ERROR_NOT_FOUND;
    else if (strstr(message, NO_SPACE) != NULL)
        code = CROFT_ERROR_CAPACITY_EXCEEDED;
    return croft_fail(error, code, "libvirt: %s", message);
}

static void on_monitor_event(virConnect *handle, virDomain *domain, const char *event,
                             long long seconds, unsigned micros, const char *details, void *data)
{
    CroftHypervisor *hypervisor = data;
    const char *name = virDomainGetName(domain);
    g_autoptr(GVariant) fields =
        details != NULL ? croft_json_parse(details, strlen(details), REPLY_VALUES_MAX, NULL) : NULL;

    if (!g_str_has_prefix(name, CROFT_DOMAIN_PREFIX) || fields == NULL ||
        !g_variant_is_of_type(fields, G_VARIANT_TYPE_VARDICT))
        return;
    name += strlen(CROFT_DOMAIN_PREFIX);
    if (g_str_equal(event, "BLOCK_IO_ERROR"))
        hypervisor->on_event(name, CROFT_GUEST_STALLED, hypervisor->data);
    else if (g_strcmp0(croft_vardict_text(fields, "reason"), "guest-reset") == 0)
        hypervisor->on_event(name, CROFT_GUEST_REBOOTED, hypervisor->data);
    else if (g_strcmp0(croft_vardict_text(fields, "reason"), "guest-shutdown") == 0)
        hypervisor->on_event(name, CROFT_GUEST_POWERED_OFF, hypervisor->data);
}

/* A domain or a callback that is left keeps the connection's descriptors open. */
static void close_connection(Connection *connection)
{
    g_hash_table_remove_all(connection->domains);
    if (connection->callback >= 0)
        virConnectDomainQemuMonitorEventDeregister(connection->handle, connection->callback);
    connection->callback = -1;
    g_clear_pointer(&connection->handle, virConnectClose);
}

guint croft_hypervisor_count_starts(guint processors)
{
    return CLAMP(processors / 2, 1, CONNECTIONS_OF_A_KIND_MAX * CALLS_ON_A_CONNECTION);
}

/* Round robin over the connections of that kind. */
static Connection *choose_connection(CroftHypervisor *hypervisor, ConnectionKind kind)
{
    guint call = kind == EVENTS ? 0 : g_atomic_int_add(&hypervisor->calls[kind], 1);

    return &hypervisor->connections[call % hypervisor->connections_of_a_kind * N_KINDS + kind];
}

static virConnect *open_connection(CroftHypervisor *hypervisor, Connection *connection,
                                   GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&connection->lock);

    if (connection->handle != NULL && virConnectIsAlive(connection->handle) != 1)
        close_connection(connection);
    if (connection->handle == NULL) {
        connection->handle = virConnectOpen(hypervisor->uri);
        if (connection->handle == NULL) {
            fail_libvirt(NULL, error);
            return NULL;
        }
        if (connection == &hypervisor->connections[EVENTS]) {
            connection->callback = virConnectDomainQemuMonitorEventRegister(
                connection->handle, NULL, "^(SHUTDOWN|BLOCK_IO_ERROR)$", on_monitor_event,
                hypervisor, NULL, VIR_CONNECT_DOMAIN_QEMU_MONITOR_EVENT_REGISTER_REGEX);
            g_atomic_int_inc(&hypervisor->subscriptions);
        }
    }
    virConnectRef(connection->handle);
    return connection->handle;
}

static virConnect *connect_for(CroftHypervisor *hypervisor, ConnectionKind kind, GError **error)
{
    return open_connection(hypervisor, choose_connection(hypervisor, kind), error);
}

static void release_domain(gpointer domain)
{
    virDomainFree(domain);
}

CroftHypervisor *croft_hypervisor_new(const char *uri, CroftGuestEventFunc func, gpointer data)
{
    CroftHypervisor *hypervisor = g_new0(CroftHypervisor, 1);

    virInitialize();
    virSetErrorFunc(NULL, ignore_error);
    /* These are sources of GLib's default context, which only the main thread may run. */
    virEventRegisterDefaultImpl();
    hypervisor->uri = g_strdup(uri);
    hypervisor->on_event = func;
    hypervisor->data = data;
    hypervisor->connections_of_a_kind =
        (croft_hypervisor_count_starts(g_get_num_processors()) - 1) / CALLS_ON_A_CONNECTION + 1;
    for (int i = 0; i < N_CONNECTIONS; i++) {
        g_mutex_init(&hypervisor->connections[i].lock);
        hypervisor->connections[i].callback = -1;
        hypervisor->connections[i].domains =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_domain);
    }
    return hypervisor;
}

void croft_hypervisor_free(CroftHypervisor *hypervisor)
{
    for (int i = 0; i < N_CONNECTIONS; i++) {
        close_connection(&hypervisor->connections[i]);
        g_hash_table_unref(hypervisor->connections[i].domains);
        g_mutex_clear(&hypervisor->connections[i].lock);
    }
    g_free(hypervisor->uri);
    g_free(hypervisor);
}

void croft_hypervisor_listen(CroftHypervisor *hypervisor)
{
    virConnect *handle = connect_for(hypervisor, EVENTS, NULL);

    if (handle != NULL)
        virConnectClose(handle);
}

int croft_hypervisor_count_subscriptions(CroftHypervisor *hypervisor)
{
    return g_atomic_int_get(&hypervisor->subscriptions);
}

gboolean croft_hypervisor_get_qemu_version(CroftHypervisor *hypervisor, gulong *version,
                                           GError **error)
{
    g_autoptr(virConnect) handle = connect_for(hypervisor, STARTS, error);

    return handle != NULL &&
           (virConnectGetVersion(handle, version) == 0 || fail_libvirt(handle, error));
}

gboolean croft_hypervisor_get_apparmor(CroftHypervisor *hypervisor, gboolean *is_used,
                                       GError **error)
{
    g_autoptr(virConnect) handle = connect_for(hypervisor, QUICK, error);
    virSecurityModel security = {0};

    if (handle == NULL)
        return FALSE;
    if (virNodeGetSecurityModel(handle, &security) < 0 &&
        virGetLastErrorCode() != VIR_ERR_NO_SUPPORT)
        return fail_libvirt(handle, error);
    *is_used = g_str_equal(security.model, "apparmor");
    return TRUE;
}

gboolean croft_hypervisor_can_skip_probe(CroftHypervisor *hypervisor)
{
    return !g_atomic_int_get(&hypervisor->must_probe);
}

gboolean croft_hypervisor_create(CroftHypervisor *hypervisor, const char *xml, GError **error)
{
    g_autoptr(virConnect) handle = connect_for(hypervisor, STARTS, error);

    if (handle == NULL)
        return FALSE;
    croft_hypervisor_listen(hypervisor);

    g_autoptr(virDomain) domain = virDomainCreateXML(handle, xml, VIR_DOMAIN_START_PAUSED);
    if (domain == NULL && strstr(virGetLastErrorMessage(), CROFT_PROBE_CAPABILITY) != NULL)
        g_atomic_int_set(&hypervisor->must_probe, TRUE);
    return domain != NULL || fail_libvirt(handle, error);
}

static virDomain *find_domain(Connection *connection, virConnect *handle, const char *machine)
{
    g_autofree char *name = g_strconcat(CROFT_DOMAIN_PREFIX, machine, NULL);

    g_mutex_lock(&connection->lock);
    virDomain *domain = g_hash_table_lookup(connection->domains, machine);
    gboolean known =
        domain != NULL && virDomainGetConnect(domain) == handle && virDomainRef(domain) == 0;
    g_mutex_unlock(&connection->lock);
    if (known || (domain = virDomainLookupByName(handle, name)) == NULL)
        return domain;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&connection->lock);
    virDomainRef(domain);
    g_hash_table_insert(connection->domains, g_strdup(machine), domain);
    return domain;
}

static void forget_domain(CroftHypervisor *hypervisor, const char *machine)
{
    for (int i = 0; i < N_CONNECTIONS; i++) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hypervisor->connections[i].lock);
        g_hash_table_remove(hypervisor->connections[i].domains, machine);
    }
}

static gboolean try_on_domain(CroftHypervisor *hypervisor, Connection *connection,
                              const char *machine, DomainFunc func, gpointer data, GError **error)
{
    g_autoptr(virConnect) handle = open_connection(hypervisor, connection, error);

    if (handle == NULL)
        return FALSE;

    g_autoptr(virDomain) domain = find_domain(connection, handle, machine);
    return (domain != NULL && func(domain, data) >= 0) || fail_libvirt(handle, error);
}

static gboolean on_domain(CroftHypervisor *hypervisor, ConnectionKind kind, const char *machine,
                          DomainFunc func, gpointer data, GError **error)
{
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;

        if (try_on_domain(hypervisor, choose_connection(hypervisor, kind), machine, func, data,
                          &failure))
            return TRUE;
        if (attempt == ATTEMPTS ||
            !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        g_usleep(RETRY_DELAY * attempt);
    }
}

static int destroy(virDomain *domain, gpointer data)
{
    if (virDomainDestroy(domain) == 0)
        return 0;
    return virGetLastErrorCode() == VIR_ERR_OPERATION_INVALID ? 0 : -1;
}

gboolean croft_hypervisor_destroy(CroftHypervisor *hypervisor, const char *machine, GError **error)
{
    g_autoptr(GError) failure = NULL;

    gboolean destroyed = on_domain(hypervisor, ENDS, machine, destroy, NULL, &failure);

    forget_domain(hypervisor, machine);
    if (destroyed || g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static int set_running(virDomain *domain, gpointer data)
{
    int (*change)(virDomain *) = GPOINTER_TO_INT(data) ? virDomainResume : virDomainSuspend;
    int wanted = GPOINTER_TO_INT(data) ? VIR_DOMAIN_RUNNING : VIR_DOMAIN_PAUSED;
    int state = VIR_DOMAIN_NOSTATE;

    if (change(domain) == 0)
        return 0;
    /*
     * libvirt fails if the domain has that state already. Reading the state clears the error, so
     * the call is repeated to get it back.
     */
    return virDomainGetState(domain, &state, NULL, 0) == 0 && state == wanted ? 0 : change(domain);
}

gboolean croft_hypervisor_set_running(CroftHypervisor *hypervisor, const char *machine,
                                      gboolean running, GError **error)
{
    return on_domain(hypervisor, QUICK, machine, set_running, GINT_TO_POINTER(running), error);
}

typedef struct {
    const char *text;
    int fd;
    char *reply;
} Command;

static int run_command(virDomain *domain, gpointer data)
{
    Command *command = data;

    if (command->fd < 0)
        return virDomainQemuMonitorCommand(domain, command->text, &command->reply, 0);
    return virDomainQemuMonitorCommandWithFiles(domain, command->text, 1, &command->fd, NULL, NULL,
                                                &command->reply, 0);
}

static GVariant *parse_reply(const char *command, const char *text, GError **error)
{
    g_autoptr(GVariant) reply = croft_json_parse(text, strlen(text), REPLY_VALUES_MAX, NULL);
    gboolean valid = reply != NULL && g_variant_is_of_type(reply, G_VARIANT_TYPE_VARDICT);
    g_autoptr(GVariant) failure =
        valid ? g_variant_lookup_value(reply, "error", G_VARIANT_TYPE_VARDICT) : NULL;

    if (valid && failure == NULL)
        return g_steal_pointer(&reply);

    const char *description = failure != NULL ? croft_vardict_text(failure, "desc") : NULL;
    g_autofree char *quoted = croft_quote(description != NULL ? description : text);
    croft_fail(error,
               strstr(text, NO_SPACE) != NULL ? CROFT_ERROR_CAPACITY_EXCEEDED
                                              : CROFT_ERROR_INTERNAL,
               "QEMU refused %s: %s", command, quoted);
    return NULL;
}

GVariant *croft_hypervisor_monitor(CroftHypervisor *hypervisor, const char *machine,
                                   const char *command, GVariant *arguments, int fd, GError **error)
{
    g_autofree char *text = croft_json_format(
        g_variant_new_parsed("{'execute': <%s>, 'arguments': %v}", command,
                             arguments != NULL ? arguments : g_variant_new("a{sv}", NULL)));
    Command call = {text, fd};

    if (!on_domain(hypervisor, QUICK, machine, run_command, &call, error))
        return NULL;

    GVariant *reply = parse_reply(command, call.reply, error);
    free(call.reply);
    return reply;
}
