/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/bus.h"

#include "cluster/member/changes.h"
#include "cluster/member/diagnose.h"
#include "common/bus-names.h"
#include "common/options.h"
#include "dbus/interfaces.h"

/* Only croft-machined calls, and it has checked what its own caller gave. */
typedef struct {
    CroftClusterSpec spec;
    const char *token;
    GVariant *settings;
    GTimeSpan life;
    gboolean force, is_silent, is_up;
} Options;

static GVariant *reply_done(gboolean done)
{
    return done ? croft_call_reply_nothing() : NULL;
}

static GVariant *reply_one(GVariant *value)
{
    return value != NULL ? g_variant_new_tuple(&value, 1) : NULL;
}

/* Whatever a step that failed has left is removed at once. */
static GVariant *reply_entered(CroftClusterBus *bus, gboolean done)
{
    gboolean is_settled;

    if (!done)
        croft_upkeep_run(bus->upkeep, &is_settled, NULL);
    return reply_done(done);
}

static GVariant *change(CroftClusterBus *bus, const char *method, const Options *options,
                        GError **error)
{
    g_autoptr(GMutexLocker) locker = croft_upkeep_lock(bus->upkeep);
    CroftDaemon *daemon = bus->daemon;
    gboolean is_settled;

    if (g_str_equal(method, "Init"))
        return reply_entered(bus, croft_cluster_init(daemon, &options->spec, error));
    if (g_str_equal(method, "Join"))
        return reply_entered(bus, croft_cluster_join(daemon, options->token, &options->spec,
                                                     options->settings, error));
    if (g_str_equal(method, "Confirm"))
        return reply_done(croft_cluster_confirm(daemon, error));
    if (g_str_equal(method, "Leave"))
        return reply_done(croft_cluster_leave(daemon, options->force, options->is_silent, error));
    if (g_str_equal(method, "FinishForget"))
        return reply_done(croft_cluster_finish_forget(daemon, options->spec.name, error));

    /* The rest judge by what the last round has learnt. */
    croft_upkeep_run(bus->upkeep, &is_settled, NULL);
    if (g_str_equal(method, "CheckLeave"))
        return reply_done(croft_cluster_check_leave(daemon, error));
    if (g_str_equal(method, "Forget"))
        return reply_done(croft_cluster_forget(daemon, options->spec.name, options->is_up,
                                               options->force, error));
    if (g_str_equal(method, "Diagnose"))
        return reply_one(croft_cluster_diagnose(daemon, error));
    croft_fail(error, CROFT_ERROR_INTERNAL, "%s has no handler", method);
    return NULL;
}

static GVariant *handle(CroftCall *call, gpointer data, GError **error)
{
    const char *method = g_dbus_method_invocation_get_method_name(call->invocation);
    g_autoptr(GVariant) given = g_variant_get_child_value(call->parameters, 0);
    g_autoptr(GVariant) none = g_variant_ref_sink(g_variant_new("a{ss}", NULL));
    CroftClusterBus *bus = data;
    Options options = {.spec.name = "", .token = "", .settings = none};
    const CroftOption known[] = {
        {"name", CROFT_OPTION_STRING, &options.spec.name},
        {"address", CROFT_OPTION_STRING, &options.spec.address},
        {"etcdUrls", CROFT_OPTION_LIST, &options.spec.etcd_urls},
        {"etcdAuthority", CROFT_OPTION_STRING, &options.spec.etcd_authority},
        {"etcdIdentity", CROFT_OPTION_STRING, &options.spec.etcd_identity},
        {"token", CROFT_OPTION_STRING, &options.token},
        {"settings", CROFT_OPTION_MAP, &options.settings},
        {"expiresInSeconds", CROFT_OPTION_SECONDS, &options.life, 0, G_MAXINT64 / 2},
        {"force", CROFT_OPTION_BOOLEAN, &options.force},
        {"silent", CROFT_OPTION_BOOLEAN, &options.is_silent},
        {"up", CROFT_OPTION_BOOLEAN, &options.is_up},
        {NULL},
    };

    if (!croft_options_parse(given, known, error))
        return NULL;
    if (g_str_equal(method, "CreateToken"))
        return reply_one(
            croft_cluster_create_token(bus->daemon, options.life, options.settings, error));
    if (g_str_equal(method, "Settle"))
        return reply_done(croft_upkeep_settle(bus->upkeep, error));
    return change(bus, method, &options, error);
}

static void on_call(GDBusConnection *connection, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer data)
{
    CroftClusterBus *bus = data;

    croft_service_dispatch(croft_daemon_service(bus->daemon), invocation, handle, bus);
}

gboolean croft_cluster_bus_export(CroftClusterBus *bus, GError **error)
{
    static const GDBusInterfaceVTable vtable = {on_call};

    return g_dbus_connection_register_object(
               croft_service_bus(croft_daemon_service(bus->daemon)), CROFT_CLUSTER_PATH,
               (GDBusInterfaceInfo *)&croft_cluster1_manager_interface, &vtable, bus, NULL,
               error) != 0;
}
