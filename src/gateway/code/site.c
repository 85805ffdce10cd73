/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/code/site.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "gateway/backend/backend.h"
#include "gateway/backend/guest-cell.h"
#include "gateway/code/lines.h"
#include "gateway/e2b/guest-access.h"

#define PORT "49999"
#define KEEPALIVE_MS 5000

/* Fails as the SDKs expect of a sandbox that is gone or paused. */
static gboolean check_running(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GVariant) unused = croft_params_take_all(request->fields);
    g_autoptr(GVariant) sandbox =
        croft_backend_call_sandbox(request, "Describe", NULL, NULL, error);
    CroftE2bCall call = {request};
    gboolean runs = sandbox != NULL && !croft_e2b_is_paused(&call, sandbox);

    croft_members_clear(&call.read);
    if (runs)
        return TRUE;
    if (sandbox != NULL)
        croft_fail(error, CROFT_ERROR_WRONG_STATE, _("The sandbox is paused: call connect()"));
    croft_e2b_mark_sandbox_error(error);
    return FALSE;
}

/* The same codes can be about the sandbox, or about a context. Returns FALSE. */
static gboolean explain(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GError) of_sandbox = NULL;

    if ((g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) ||
         g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_WRONG_STATE)) &&
        !check_running(request, &of_sandbox)) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&of_sandbox));
    }
    return FALSE;
}

static GBytes *produce(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(GVariant) value = NULL;
    g_autoptr(GError) failure = NULL;
    CroftCodeType type;

    if (request->stream_ended)
        return g_bytes_new(NULL, 0);
    if (croft_guest_cell_next(request->state, KEEPALIVE_MS, &type, &value, &failure)) {
        croft_e2b_lines_append(lines, type, value);
        request->stream_ended = type == CROFT_CODE_END;
    } else if (check_running(request, error)) {
        croft_http_request_record_error(request, failure);
        croft_e2b_lines_append_failure(lines, failure);
        request->stream_ended = TRUE;
    } else {
        /* When its connection drops, the SDK asks whether the sandbox runs. */
        return NULL;
    }
    return g_string_free_to_bytes(g_steal_pointer(&lines));
}

static void rename_field(GVariantDict *fields, const char *from, const char *to)
{
    g_autoptr(GVariant) value = croft_params_take(fields, from);

    if (value != NULL)
        g_variant_dict_insert_value(fields, to, value);
}

static gboolean execute(CroftHttpRequest *request, GError **error)
{
    if (!croft_e2b_name_sandbox(request, error))
        return FALSE;
    if (g_variant_dict_contains(request->fields, "context_id"))
        g_variant_dict_insert(request->fields, "existing", "b", TRUE);
    rename_field(request->fields, "context_id", "context");
    rename_field(request->fields, "env_vars", "env");

    CroftGuestCell *cell = croft_guest_cell_start(request, FALSE, error);
    if (cell == NULL)
        return explain(request, error);
    croft_http_request_set_state(request, cell, (GDestroyNotify)croft_guest_cell_free);
    croft_http_request_reply_stream(request, "application/jsonl", produce);
    return TRUE;
}

static GVariant *describe_context(GVariant *context)
{
    g_autoptr(GVariant) name = g_variant_lookup_value(context, "name", NULL);

    return croft_json_object_prepend(context, "id", name);
}

static gboolean manage(CroftHttpRequest *request, GError **error)
{
    g_autofree char *id = g_strdup(request->captures[0]);

    if (!croft_e2b_name_sandbox(request, error))
        return FALSE;

    g_autoptr(GVariant) answer =
        croft_backend_call_sandbox(request, request->route->bus_method,
                                   id != NULL ? g_variant_new_string(id) : NULL, NULL, error);
    if (answer == NULL)
        return explain(request, error);
    if (g_variant_is_of_type(answer, G_VARIANT_TYPE_UNIT)) {
        croft_http_request_reply_ok(request);
    } else if (g_variant_is_of_type(answer, G_VARIANT_TYPE_VARDICT)) {
        croft_http_request_reply(request, SOUP_STATUS_OK, describe_context(answer));
    } else {
        GVariantBuilder all = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

        for (gsize i = 0; i < g_variant_n_children(answer); i++) {
            g_autoptr(GVariant) context = g_variant_get_child_value(answer, i);

            g_variant_builder_add_value(&all, describe_context(context));
        }
        croft_http_request_reply(request, SOUP_STATUS_OK, g_variant_builder_end(&all));
    }
    return TRUE;
}

static gboolean get_health(CroftHttpRequest *request, GError **error)
{
    if (!croft_e2b_name_sandbox(request, error) || !check_running(request, error))
        return FALSE;
    croft_http_request_reply(request, SOUP_STATUS_OK, g_variant_new_string("OK"));
    return TRUE;
}

static gboolean matches(CroftHttpRequest *request, const char *path)
{
    return croft_e2b_is_for_port(request, PORT);
}

static const CroftParam cell_fields[] = {
    {"code"}, {"language"}, {"context_id"}, {"env_vars"}, {NULL}};
static const CroftParam context_fields[] = {{"language"}, {"cwd"}, {NULL}};

static const CroftHttpRoute routes[] = {
    {"POST", "/execute", cell_fields, execute},
    {"GET", "/contexts", croft_params_none, manage, "ListContexts"},
    {"POST", "/contexts", context_fields, manage, "CreateContext"},
    {"POST", "/contexts/*/restart", croft_params_none, manage, "RestartContext"},
    {"DELETE", "/contexts/*", croft_params_none, manage, "DeleteContext"},
    {"GET", "/health", croft_params_none, get_health},
    {NULL},
};

const CroftSite croft_e2b_code_site = {matches, routes, .find_key = croft_e2b_find_key,
                                       .describe_error = croft_e2b_describe_guest_error};
