/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The routes that are one call to croft-machined and its answer as JSON. */
#include <glib/gi18n.h>

#include "common/json.h"
#include "gateway/backend/backend.h"
#include "gateway/http/connection-table.h"
#include "gateway/http/params.h"
#include "gateway/rest/routes.h"

/* Takes @result, which is NULL if the call failed. */
static gboolean reply(CroftHttpRequest *request, GVariant *result)
{
    const CroftHttpRoute *route = request->route;
    guint status = route->status != 0 ? route->status : SOUP_STATUS_OK;

    if (result == NULL)
        return FALSE;
    if (g_variant_is_of_type(result, G_VARIANT_TYPE_UNIT))
        croft_http_request_reply_ok(request);
    else if (route->list_name != NULL)
        croft_http_request_reply_named(request, status, route->list_name, result);
    else
        croft_http_request_reply(request, status, result);
    g_variant_unref(result);
    return TRUE;
}

gboolean croft_route_manager(CroftHttpRequest *request, GError **error)
{
    return reply(request, croft_backend_call_manager(request, request->route->bus_method,
                                                     request->captures[0], error));
}

gboolean croft_route_sandbox(CroftHttpRequest *request, GError **error)
{
    return reply(request, croft_backend_call_sandbox(request, request->route->bus_method, NULL,
                                                     NULL, error));
}

gboolean croft_route_fleet(CroftHttpRequest *request, GError **error)
{
    return reply(request, croft_backend_call_fleet(request, request->route->bus_method,
                                                   request->captures[0], error));
}

static gboolean add_idempotency_key(CroftHttpRequest *request, GError **error)
{
    const char *key;

    if (!croft_http_request_idempotency_key(request, &key, error))
        return FALSE;
    if (key != NULL)
        g_variant_dict_insert(request->fields, "idempotencyKey", "s", key);
    return TRUE;
}

/* Returns a floating copy without "replayed", which becomes the Idempotency-Replayed header. */
static GVariant *extract_replayed(CroftHttpRequest *request, GVariant *made)
{
    GVariantBuilder all;

    if (g_variant_is_of_type(made, G_VARIANT_TYPE_VARDICT)) {
        if (g_variant_lookup(made, "replayed", "b", NULL))
            croft_http_request_set_header(request, CROFT_HTTP_REPLAYED_HEADER, "true");
        return croft_params_without(made, "replayed");
    }
    g_variant_builder_init(&all, g_variant_get_type(made));
    for (gsize i = 0; i < g_variant_n_children(made); i++) {
        g_autoptr(GVariant) one = g_variant_get_child_value(made, i);

        g_variant_builder_add_value(&all, extract_replayed(request, one));
    }
    return g_variant_builder_end(&all);
}

gboolean croft_route_create(CroftHttpRequest *request, GError **error)
{
    g_autofree char *name = NULL;

    if (!croft_params_take_string(request->fields, "name", &name, error) ||
        !add_idempotency_key(request, error))
        return FALSE;
    g_variant_dict_insert(request->fields, "wait", "b", TRUE);

    g_autoptr(GVariant) sandbox =
        croft_backend_call_fleet(request, "CreateSandbox", name != NULL ? name : "", error);
    return sandbox != NULL &&
           reply(request, g_variant_ref_sink(extract_replayed(request, sandbox)));
}

/* The stored result of a call on a deleted sandbox. NULL without @error if there is none. */
static GVariant *replay(CroftHttpRequest *request, const char *sandbox, GVariant *options,
                        GError **error)
{
    CroftBusCall call = {
        CROFT_MANAGER_PATH,
        "Replay",
        {g_variant_new_string(sandbox), g_variant_new_string(request->route->bus_method)},
        options,
        .is_fleet = TRUE,
    };
    g_autoptr(GVariant) boxed = croft_backend_call(request, &call, NULL, error);

    if (g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        g_clear_error(error);
    return boxed != NULL ? g_variant_get_variant(boxed) : NULL;
}

gboolean croft_route_copy(CroftHttpRequest *request, GError **error)
{
    g_autofree char *sandbox = g_strdup(request->captures[0]);
    g_autoptr(GError) cause = NULL, other = NULL;

    if (!add_idempotency_key(request, error))
        return FALSE;

    g_autoptr(GVariant) options = croft_params_peek_all(request->fields);
    g_autoptr(GVariant) made =
        croft_backend_call_sandbox(request, request->route->bus_method, NULL, NULL, &cause);
    if (g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) &&
        g_variant_lookup(options, "idempotencyKey", "&s", NULL))
        made = replay(request, sandbox, options, &other);
    if (made != NULL)
        return reply(request, g_variant_ref_sink(extract_replayed(request, made)));
    g_propagate_error(error, other != NULL ? g_steal_pointer(&other) : g_steal_pointer(&cause));
    return FALSE;
}

gboolean croft_route_stop(CroftHttpRequest *request, GError **error)
{
    gboolean no_wait = FALSE;

    if (!croft_params_take_boolean(request->fields, "noWait", &no_wait, error))
        return FALSE;
    g_variant_dict_insert(request->fields, "wait", "b", !no_wait);
    return reply(request, croft_backend_call_sandbox(request, "Stop", NULL, NULL, error));
}

gboolean croft_route_resume(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GVariant) sandbox =
        croft_backend_call_sandbox(request, request->route->bus_method, NULL, NULL, error);

    if (sandbox == NULL || g_variant_lookup(sandbox, "resumeReason", "&s", NULL))
        return reply(request, g_steal_pointer(&sandbox));

    /* D-Bus has no null, so there the reason is left out. */
    GVariant *none = g_variant_new_maybe(G_VARIANT_TYPE_STRING, NULL);
    croft_http_request_reply(request, SOUP_STATUS_OK,
                             croft_json_object_prepend(sandbox, "resumeReason", none));
    return TRUE;
}

/* The field @name is the method's argument. */
static gboolean call_with(CroftHttpRequest *request, const char *name, const char *advice,
                          GError **error)
{
    g_autofree char *argument = NULL;

    if (!croft_params_take_string(request->fields, name, &argument, error))
        return FALSE;
    if (argument == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" is required: %s"), name,
                          advice);
    return reply(request,
                 croft_backend_call_manager(request, request->route->bus_method, argument, error));
}

gboolean croft_route_accept(CroftHttpRequest *request, GError **error)
{
    return call_with(request, "code", _("the snapshot's owner gets it by sharing"), error);
}

gboolean croft_route_pull(CroftHttpRequest *request, GError **error)
{
    return call_with(request, "reference", _("an image as Docker writes it, such as python:3.12"),
                     error);
}

gboolean croft_route_add_secret(CroftHttpRequest *request, GError **error)
{
    return call_with(request, "name", _("a DNS label, such as openai"), error);
}

gboolean croft_route_grant(CroftHttpRequest *request, GError **error)
{
    g_variant_dict_insert(request->fields, "name", "s", request->captures[1]);
    return croft_route_sandbox(request, error);
}

gboolean croft_route_unhost(CroftHttpRequest *request, GError **error)
{
    gint64 port;

    if (!g_ascii_string_to_signed(request->captures[1], 10, 0, G_MAXUINT16, &port, NULL)) {
        g_autofree char *quoted = croft_quote(request->captures[1]);

        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is not a port: use a number up to 65535"), quoted);
    }
    g_variant_dict_insert(request->fields, "port", "x", port);
    return croft_route_sandbox(request, error);
}

gboolean croft_route_revoke(CroftHttpRequest *request, GError **error)
{
    croft_connection_table_forget_key(request);
    return croft_route_manager(request, error);
}
