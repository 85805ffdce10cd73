/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Sandbox's methods for the interpreter. */
#include "machine/sandbox/code.h"

#include <glib/gi18n.h>

#include "api/methods.h"
#include "common/json.h"
#include "machine/bus/methods.h"

#define BUS_LIMITS                                                                                 \
    {                                                                                              \
        CROFT_RUN_BYTES_MAX, CROFT_RUN_BYTES_MAX                                                   \
    }
#define CELL(options)                                                                              \
    .code = (options)->code, .language = (options)->language, .context = (options)->context,       \
    .variables = (options)->env, .timeout = (options)->timeout_seconds

/* D-Bus has no null, and too few levels for what a cell can show: that goes as JSON text. */
static GVariant *fit_for_bus(GVariant *object)
{
    static const char *const free_form[] = {"json", "data", "chart", "extra", NULL};
    GVariantBuilder fitted = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (gsize i = 0; i < g_variant_n_children(object); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(object, i, "{&sv}", &name, &value);
        if (g_strv_contains(free_form, name)) {
            g_autoptr(GString) json = g_string_new(NULL);

            croft_json_append_data(json, value);
            g_variant_builder_add(&fitted, "{sv}", name, g_variant_new_string(json->str));
        } else if (g_str_equal(name, "results")) {
            GVariantBuilder results = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

            for (gsize j = 0; j < g_variant_n_children(value); j++) {
                g_autoptr(GVariant) result = g_variant_get_child_value(value, j);

                g_variant_builder_add_value(&results, fit_for_bus(result));
            }
            g_variant_builder_add(&fitted, "{sv}", name, g_variant_builder_end(&results));
        } else if (!g_variant_is_of_type(value, G_VARIANT_TYPE_MAYBE)) {
            g_variant_builder_add(&fitted, "{sv}", name, value);
        }
    }
    return g_variant_builder_end(&fitted);
}

GVariant *croft_handle_run_code(CroftBusRequest *request, const CroftRunCodeOptions *options,
                                GError **error)
{
    CroftCodeRequest cell = {request->host, .operation = "run", BUS_LIMITS, CELL(options)};

    if (!croft_bus_check_variables(options->env, error))
        return NULL;

    g_autoptr(GVariant) execution = croft_sandbox_call_code(request->sandbox, cell, error);
    return execution != NULL ? croft_reply_one(fit_for_bus(execution)) : NULL;
}

GVariant *croft_handle_start_code(CroftBusRequest *request, const CroftStartCodeOptions *options,
                                  GError **error)
{
    CroftCodeRequest cell = {request->host, .operation = "run", CROFT_CODE_STREAM_LIMITS,
                             CELL(options), .existing = options->existing};

    if (!croft_bus_check_variables(options->env, error))
        return NULL;
    return croft_reply_stream(request, croft_sandbox_open_code(request->sandbox, cell, error));
}

GVariant *croft_handle_list_contexts(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) contexts = croft_sandbox_call_code(
        request->sandbox, (CroftCodeRequest){request->host, .operation = "list"}, error);

    return croft_reply_one(contexts);
}

/* The reply with the one context that such a change answers with. */
static GVariant *change(CroftBusRequest *request, CroftCodeRequest what, GError **error)
{
    what.host = request->host;
    g_autoptr(GVariant) contexts = croft_sandbox_call_code(request->sandbox, what, error);

    if (contexts == NULL)
        return NULL;
    if (g_variant_n_children(contexts) != 1) {
        croft_fail(error, CROFT_ERROR_INTERNAL, _("The sandbox answered out of order"));
        return NULL;
    }

    g_autoptr(GVariant) context = g_variant_get_child_value(contexts, 0);
    return croft_reply_one(context);
}

GVariant *croft_handle_create_context(CroftBusRequest *request,
                                      const CroftCreateContextOptions *options, GError **error)
{
    g_autofree char *random = g_uuid_string_random();

    return change(request,
                  (CroftCodeRequest){.operation = "create",
                                     .context = options->name != NULL ? options->name : random,
                                     .language = options->language,
                                     .cwd = options->cwd},
                  error);
}

GVariant *croft_handle_restart_context(CroftBusRequest *request, GError **error)
{
    const char *name = croft_bus_request_get_name(request);

    return change(request, (CroftCodeRequest){.operation = "restart", .context = name}, error);
}

GVariant *croft_handle_delete_context(CroftBusRequest *request, GError **error)
{
    CroftCodeRequest what = {request->host, .operation = "delete",
                             .context = croft_bus_request_get_name(request)};
    g_autoptr(GVariant) contexts = croft_sandbox_call_code(request->sandbox, what, error);

    return croft_reply_done(contexts != NULL);
}
