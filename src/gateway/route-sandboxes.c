/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The routes that are one call to croft-machined and its answer as JSON. */
#include <glib/gi18n.h>

#include "common/json.h"
#include "gateway/machined.h"
#include "gateway/params.h"
#include "gateway/routes.h"

/* Takes @result, which is NULL if the call failed. */
static gboolean reply(CroftRequest *request, GVariant *result)
{
    const CroftRoute *route = request->route;
    guint status = route->status != 0 ? route->status : SOUP_STATUS_OK;

    if (result == NULL)
        return FALSE;
    if (g_variant_is_of_type(result, G_VARIANT_TYPE_UNIT))
        croft_request_reply_ok(request);
    else if (route->list_name != NULL)
        croft_request_reply_named(request, status, route->list_name, result);
    else
        croft_request_reply(request, status, result);
    g_variant_unref(result);
    return TRUE;
}

gboolean croft_route_manager(CroftRequest *request, GError **error)
{
    return reply(request, croft_machined_call_manager(request, request->route->bus_method,
                                                      request->captures[0], error));
}

gboolean croft_route_sandbox(CroftRequest *request, GError **error)
{
    return reply(request, croft_machined_call_sandbox(request, request->route->bus_method, NULL,
                                                      NULL, error));
}

gboolean croft_route_create(CroftRequest *request, GError **error)
{
    g_autofree char *name = NULL;

    if (!croft_params_take_string(request->fields, "name", &name, error))
        return FALSE;
    g_variant_dict_insert(request->fields, "wait", "b", TRUE);

    g_autoptr(GVariant) path =
        croft_machined_call_manager(request, "Create", name != NULL ? name : "", error);
    if (path == NULL)
        return FALSE;

    CroftBusCall describe = {g_variant_get_string(path, NULL), "Describe"};
    return reply(request, croft_machined_call(request, &describe, NULL, error));
}

gboolean croft_route_stop(CroftRequest *request, GError **error)
{
    gboolean no_wait = FALSE;

    if (!croft_params_take_boolean(request->fields, "noWait", &no_wait, error))
        return FALSE;
    g_variant_dict_insert(request->fields, "wait", "b", !no_wait);
    return reply(request, croft_machined_call_sandbox(request, "Stop", NULL, NULL, error));
}

gboolean croft_route_resume(CroftRequest *request, GError **error)
{
    g_autoptr(GVariant) sandbox = croft_machined_call_sandbox(request, "Resume", NULL, NULL, error);

    if (sandbox == NULL || g_variant_lookup(sandbox, "resumeReason", "&s", NULL))
        return reply(request, g_steal_pointer(&sandbox));

    /* D-Bus has no null, so there the reason is left out. */
    GVariant *none = g_variant_new_maybe(G_VARIANT_TYPE_STRING, NULL);
    croft_request_reply(request, SOUP_STATUS_OK,
                        croft_json_object_prepend(sandbox, "resumeReason", none));
    return TRUE;
}

gboolean croft_route_accept(CroftRequest *request, GError **error)
{
    g_autofree char *code = NULL;

    if (!croft_params_take_string(request->fields, "code", &code, error))
        return FALSE;
    if (code == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"code\" is required: the snapshot's owner gets it by sharing"));
    return reply(request, croft_machined_call_manager(request, "AcceptSnapshot", code, error));
}
