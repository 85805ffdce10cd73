/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/backend.h"

#include <glib/gi18n.h>

#include "common/activation.h"
#include "common/json.h"
#include "common/names.h"
#include "gateway/backend/disconnect-watcher.h"
#include "gateway/http/memory.h"
#include "gateway/http/params.h"

#define BUS_NAME CROFT_MACHINED_NAME

struct CroftBackend {
    GDBusConnection *bus;
    GCancellable *cancellable;
    int stop_fd;
    CroftEventNotifier *notifier;
    CroftDisconnectWatcher *watcher;
    CroftLimiter *calls;
};

CroftBackend *croft_backend_new(GError **error)
{
    croft_error_register();

    GDBusConnection *bus = g_bus_get_sync(G_BUS_TYPE_SYSTEM, NULL, error);
    if (bus == NULL)
        return NULL;

    CroftBackend *backend = g_new0(CroftBackend, 1);
    backend->bus = bus;
    backend->cancellable = g_cancellable_new();
    backend->stop_fd = g_cancellable_get_fd(backend->cancellable);
    backend->notifier = croft_event_notifier_new(bus);
    backend->watcher = croft_disconnect_watcher_new(bus);
    backend->calls = croft_limiter_new(CROFT_RESOURCE_CALLS);
    return backend;
}

void croft_backend_free(CroftBackend *backend)
{
    croft_event_notifier_free(backend->notifier);
    croft_disconnect_watcher_free(backend->watcher);
    g_cancellable_release_fd(backend->cancellable);
    g_object_unref(backend->bus);
    g_object_unref(backend->cancellable);
    croft_limiter_free(backend->calls);
    g_free(backend);
}

void croft_backend_cancel(CroftBackend *backend)
{
    g_cancellable_cancel(backend->cancellable);
}

int croft_backend_stop_fd(CroftBackend *backend)
{
    return backend->stop_fd;
}

gboolean croft_backend_may_recover(CroftBackend *backend, const GError *error)
{
    return !g_cancellable_is_cancelled(backend->cancellable) &&
           (croft_error_info(error)->retryable || error->code == CROFT_ERROR_INTERRUPTED);
}

CroftEventNotifier *croft_backend_notifier(CroftBackend *backend)
{
    return backend->notifier;
}

GDBusConnection *croft_backend_bus(CroftBackend *backend)
{
    return backend->bus;
}

/* A request with side effects keeps waiting without its client, so that nothing is half done. */
static gboolean await_call_slot(const CroftHttpRequest *request, CroftAllocation *slot,
                                GError **error)
{
    struct pollfd client = {request->has_side_effects ? -1 : request->socket,
                            request->hangup_events};

    memcpy(slot->groups, request->groups, sizeof slot->groups);
    return croft_limiter_take(request->backend->calls, slot, 1, client) ||
           croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                      _("Too many calls are under way: try again when some have finished"));
}

/* Even an anonymous caller is named, so that the call never has the gateway's own rights. */
static void add_caller(GVariantBuilder *options, const CroftHttpRequest *request)
{
    const char *credential = request->credential != NULL ? request->credential : "";

    if (request->endpoint == CROFT_HTTP_ENDPOINT_LOCAL)
        g_variant_builder_add(options, "{sv}", "caller",
                              g_variant_new("(uu)", request->peer.uid, request->peer.pid));
    else
        g_variant_builder_add(options, "{sv}",
                              request->endpoint == CROFT_HTTP_ENDPOINT_EDGE ? "callerKey"
                                                                            : "callerTicket",
                              g_variant_new_string(credential));
    if (request->endpoint == CROFT_HTTP_ENDPOINT_EDGE && request->site != NULL &&
        request->site->audience != NULL)
        g_variant_builder_add(options, "{sv}", "callerAudience",
                              g_variant_new_string(request->site->audience));
}

/* At the edge's /mcp the key sets the reach. Other endpoints have no key that could widen it. */
static void add_reach(GVariantBuilder *options, const CroftHttpRequest *request)
{
    gboolean is_mcp = request->site != NULL && request->site->audience != NULL;
    const char *reach = is_mcp && request->endpoint != CROFT_HTTP_ENDPOINT_EDGE
                            ? "own"
                            : croft_http_request_header(request, "Croft-Reach");

    if (reach != NULL)
        g_variant_builder_add(options, "{sv}", "callerReach",
                              g_variant_new_take_string(g_utf8_make_valid(reach, -1)));
}

static GVariant *build_options(const CroftHttpRequest *request, const CroftBusCall *call)
{
    GVariant *given = call->options;
    g_autoptr(GVariant) held = given != NULL ? g_variant_ref_sink(given) : NULL;
    GVariantBuilder options = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (!call->is_own) {
        add_caller(&options, request);
        add_reach(&options, request);
    }
    if (request->id != NULL)
        g_variant_builder_add(&options, "{sv}", "requestId", g_variant_new_string(request->id));
    for (gsize i = 0; held != NULL && i < g_variant_n_children(held); i++) {
        g_autoptr(GVariant) option = g_variant_get_child_value(held, i);
        const char *name;

        /* Whatever options a site passes on, a client cannot choose its identity. */
        g_variant_get_child(option, 0, "&s", &name);
        if (!g_str_has_prefix(name, "caller") && !g_str_equal(name, "requestId"))
            g_variant_builder_add_value(&options, option);
    }
    return g_variant_builder_end(&options);
}

static GVariant *build_parameters(const CroftHttpRequest *request, const CroftBusCall *call)
{
    GVariantBuilder parameters;

    g_variant_builder_init(&parameters, G_VARIANT_TYPE_TUPLE);
    for (gsize i = 0; i < G_N_ELEMENTS(call->arguments) && call->arguments[i] != NULL; i++)
        g_variant_builder_add_value(&parameters, call->arguments[i]);
    g_variant_builder_add_value(&parameters, build_options(request, call));
    return g_variant_ref_sink(g_variant_builder_end(&parameters));
}

static gboolean is_manager(const CroftBusCall *call)
{
    return g_str_equal(call->path, CROFT_MANAGER_PATH);
}

static const char *interface_of(const CroftBusCall *call)
{
    if (call->is_fleet)
        return CROFT_FLEET_INTERFACE;
    return is_manager(call) ? BUS_NAME ".Manager" : BUS_NAME ".Sandbox";
}

static gboolean is_read_only(const CroftBusCall *call)
{
    return g_str_has_prefix(call->method, "Get") || g_str_has_prefix(call->method, "List") ||
           g_str_has_prefix(call->method, "Describe") || g_str_equal(call->method, "Replay");
}

/* Turns the bus's own errors into messages that say what to do. */
static void translate_error(const CroftBusCall *call, GError *cause, GError **error)
{
    if (!is_manager(call) && (g_error_matches(cause, G_DBUS_ERROR, G_DBUS_ERROR_UNKNOWN_OBJECT) ||
                              g_error_matches(cause, G_DBUS_ERROR, G_DBUS_ERROR_UNKNOWN_METHOD))) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("There is no sandbox \"%s\""),
                   strrchr(call->path, '/') + 1);
        return;
    }
    if (g_error_matches(cause, G_DBUS_ERROR, G_DBUS_ERROR_NO_REPLY) ||
        g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_CANCELLED)) {
        croft_fail(error, CROFT_ERROR_INTERRUPTED,
                   _("A service stopped during the call: see whether it took effect, then retry"));
        return;
    }

    gboolean is_ours = cause->domain == CROFT_ERROR;
    croft_error_normalize(cause);
    if (!is_ours && cause->code == CROFT_ERROR_UNAVAILABLE)
        croft_fail(error, cause->code,
                   _("croft-machined does not answer (%s): run croftctl doctor"), cause->message);
    else
        croft_fail(error, cause->code, "%s", cause->message);
}

static GVariant *unpack(GVariant *reply, GUnixFDList *fds, int *fd, GError **error)
{
    if (fd != NULL) {
        gint32 handle = -1;

        if (g_variant_is_of_type(reply, G_VARIANT_TYPE("(h)")))
            g_variant_get(reply, "(h)", &handle);
        if (fds == NULL || handle < 0 || handle >= g_unix_fd_list_get_length(fds)) {
            croft_fail(error, CROFT_ERROR_INTERNAL, _("croft-machined sent no stream"));
            return NULL;
        }
        *fd = g_unix_fd_list_get(fds, handle, error);
        if (*fd < 0)
            return NULL;
    }
    return g_variant_n_children(reply) > 0 ? g_variant_get_child_value(reply, 0)
                                           : g_variant_ref(reply);
}

GVariant *croft_backend_call(CroftHttpRequest *request, const CroftBusCall *call, int *fd,
                             GError **error)
{
    CroftBackend *backend = request->backend;
    g_autoptr(GVariant) parameters = build_parameters(request, call);
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GVariant) reply = NULL;
    g_autoptr(GError) cause = NULL;
    int attempts = is_read_only(call) ? 2 : 1;
    CroftAllocation slot = {0};

    if (!await_call_slot(request, &slot, error))
        return NULL;

    CroftWatchedCall watched = {{request->socket, request->hangup_events}, request->id};
    gboolean is_watched = !is_read_only(call) && !request->has_side_effects && request->id != NULL;
    if (is_watched)
        croft_disconnect_watcher_add(backend->watcher, &watched);
    request->has_side_effects |= !is_read_only(call);
    /* By its well-known name, so that the bus starts the service again if it has gone. */
    do {
        g_clear_error(&cause);
        reply = croft_activating_call(
            backend->bus,
            &(CroftActivatingCall){BUS_NAME, call->path, interface_of(call), call->method,
                                   parameters, NULL,
                                   call->fds != NULL ? G_MAXINT : CROFT_REST_CALL_SECONDS * 1000,
                                   call->fds, &fds, backend->cancellable},
            &cause);
    } while (g_error_matches(cause, G_DBUS_ERROR, G_DBUS_ERROR_NO_REPLY) && --attempts > 0);
    if (is_watched)
        croft_disconnect_watcher_remove(backend->watcher, &watched);
    if (reply == NULL)
        translate_error(call, cause, error);

    /* Charge before releasing the slot, or any number of large replies could wait for memory. */
    gboolean is_kept = reply != NULL && croft_memory_charge_value(request, reply, error);
    croft_limiter_release(backend->calls, &slot);
    return is_kept ? unpack(reply, fds, fd, error) : NULL;
}

static GVariant *call_with_fields(CroftHttpRequest *request, gboolean is_fleet, const char *method,
                                  const char *argument, GError **error)
{
    g_autoptr(GVariant) options = croft_params_take_all(request->fields);
    CroftBusCall call = {
        CROFT_MANAGER_PATH,
        method,
        {argument != NULL ? g_variant_new_string(argument) : NULL},
        options,
        .is_fleet = is_fleet,
    };

    return croft_backend_call(request, &call, NULL, error);
}

GVariant *croft_backend_call_manager(CroftHttpRequest *request, const char *method,
                                     const char *argument, GError **error)
{
    return call_with_fields(request, FALSE, method, argument, error);
}

GVariant *croft_backend_call_fleet(CroftHttpRequest *request, const char *method,
                                   const char *argument, GError **error)
{
    return call_with_fields(request, TRUE, method, argument, error);
}

gboolean croft_backend_resolve_sandbox(CroftHttpRequest *request, GError **error)
{
    char **name = &request->captures[0];

    if (croft_id_is_valid(*name))
        return TRUE;

    CroftBusCall call = {CROFT_MANAGER_PATH, "GetSandbox", {g_variant_new_string(*name)}};
    g_autoptr(GVariant) path = croft_backend_call(request, &call, NULL, error);
    if (path == NULL)
        return FALSE;
    g_free(*name);
    *name = g_path_get_basename(g_variant_get_string(path, NULL));
    return TRUE;
}

GVariant *croft_backend_call_sandbox(CroftHttpRequest *request, const char *method,
                                     GVariant *argument, int *fd, GError **error)
{
    g_autoptr(GVariant) held = argument != NULL ? g_variant_ref_sink(argument) : NULL;
    g_autoptr(GVariant) options = croft_params_take_all(request->fields);

    if (!croft_backend_resolve_sandbox(request, error))
        return NULL;

    g_autofree char *path = g_strconcat(CROFT_MANAGER_PATH "/sandbox/", request->captures[0], NULL);
    return croft_backend_call(request, &(CroftBusCall){path, method, {held}, options}, fd, error);
}
