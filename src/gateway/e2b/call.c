/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/call.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "gateway/backend/backend.h"

#define BASIC "Basic "

void croft_e2b_call_free(gpointer data)
{
    CroftE2bCall *call = data;

    if (call->state != NULL)
        call->state_free(call->state);
    g_clear_pointer(&call->guest, croft_guest_stream_free);
    g_clear_pointer(&call->query, g_hash_table_unref);
    croft_members_clear(&call->read);
    g_free(call);
}

GHashTable *croft_e2b_parse_query(const char *query, GError **error)
{
    g_autoptr(GHashTable) pairs =
        g_uri_parse_params(query != NULL ? query : "", -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    gboolean valid = pairs != NULL;
    GHashTableIter iter;
    gpointer key, value;

    if (valid)
        g_hash_table_iter_init(&iter, pairs);
    while (valid && g_hash_table_iter_next(&iter, &key, &value))
        valid = g_utf8_validate(key, -1, NULL) && g_utf8_validate(value, -1, NULL);
    /* GLib would end a value at its NUL, and so name another file. */
    if (valid && (query == NULL || strstr(query, "%00") == NULL))
        return g_steal_pointer(&pairs);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("The query must be NAME=VALUE pairs of percent-encoded UTF-8, without a NUL"));
    return NULL;
}

const char *croft_e2b_query(const CroftE2bCall *call, const char *name)
{
    const char *value = g_hash_table_lookup(call->query, name);

    return value != NULL && *value != '\0' ? value : NULL;
}

gboolean croft_e2b_query_number(const CroftE2bCall *call, const char *name, gint64 min, gint64 max,
                                gint64 *number, GError **error)
{
    const char *text = croft_e2b_query(call, name);

    return text == NULL || g_ascii_string_to_signed(text, 10, min, max, number, NULL) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("\"%s\" must be a whole number from %lld to %lld"), name, (long long)min,
                      (long long)max);
}

static GVariant *call_backend(CroftE2bCall *call, CroftBusCall bus_call, const char *argument,
                              GVariant *options, GError **error)
{
    g_autoptr(GVariant) held = options != NULL ? g_variant_ref_sink(options) : NULL;

    bus_call.arguments[0] = argument != NULL ? g_variant_new_string(argument) : NULL;
    bus_call.options = held;
    return croft_members_hold(&call->read,
                              croft_backend_call(call->request, &bus_call, NULL, error));
}

GVariant *croft_e2b_call_manager(CroftE2bCall *call, const char *method, const char *argument,
                                 GVariant *options, GError **error)
{
    return call_backend(call, (CroftBusCall){CROFT_MANAGER_PATH, method}, argument, options, error);
}

GVariant *croft_e2b_call_fleet(CroftE2bCall *call, const char *method, const char *argument,
                               GVariant *options, GError **error)
{
    return call_backend(call, (CroftBusCall){CROFT_MANAGER_PATH, method, .is_fleet = TRUE},
                        argument, options, error);
}

GVariant *croft_e2b_call_sandbox(CroftE2bCall *call, const char *id, const char *method,
                                 GVariant *options, GError **error)
{
    g_autofree char *path = g_strconcat(CROFT_MANAGER_PATH "/sandbox/", id, NULL);

    return call_backend(call, (CroftBusCall){path, method}, NULL, options, error);
}

const char *croft_e2b_text(CroftE2bCall *call, GVariant *object, const char *name)
{
    return croft_members_text(&call->read, object, name);
}

gint64 croft_e2b_number(CroftE2bCall *call, GVariant *object, const char *name)
{
    return croft_members_integer(&call->read, object, name, 0, G_MAXINT64, 0);
}

GVariant *croft_e2b_parse_message(const char *text, gsize length, GError **error)
{
    g_autoptr(GVariant) message =
        croft_json_parse(text, length, CROFT_PARAMS_JSON_VALUES_MAX, error);

    if (message == NULL || g_variant_is_of_type(message, G_VARIANT_TYPE_VARDICT))
        return g_steal_pointer(&message);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The JSON must be an object"));
    return NULL;
}

const char *croft_e2b_label(CroftE2bCall *call, GVariant *described, const char *name)
{
    return croft_members_text(&call->read, croft_members_object(&call->read, described, "labels"),
                              name);
}

GVariant *croft_e2b_describe(CroftE2bCall *call, GError **error)
{
    if (!croft_backend_resolve_sandbox(call->request, error))
        return NULL;

    const char *id = call->request->captures[0];
    GVariant *sandbox = croft_e2b_call_sandbox(call, id, "Describe", NULL, error);
    if (sandbox == NULL || croft_e2b_label(call, sandbox, CROFT_E2B_LABEL_FORMAT) != NULL)
        return sandbox;
    croft_fail(error, CROFT_ERROR_NOT_FOUND,
               _("Sandbox \"%s\" was not made through E2B's SDK: use Croft's own for it"), id);
    return NULL;
}

gboolean croft_e2b_is_paused(CroftE2bCall *call, GVariant *sandbox)
{
    /* E2B has no state for one whose host does not answer. */
    const char *last = croft_members_text(&call->read, sandbox, "lastState");
    const char *state = last != NULL ? last : croft_members_text(&call->read, sandbox, "state");
    const char *reason = croft_members_text(&call->read, sandbox, "reason");

    /* One that the host stopped to free memory counts as running: any use wakes it. */
    return g_strcmp0(state, "running") != 0 && g_strcmp0(state, "starting") != 0 &&
           g_strcmp0(reason, "memory") != 0;
}

gboolean croft_e2b_reply_empty(CroftE2bCall *call)
{
    soup_server_message_set_status(call->request->message, SOUP_STATUS_NO_CONTENT, NULL);
    return TRUE;
}

gboolean croft_e2b_reply(CroftE2bCall *call, guint status, GVariant *body)
{
    croft_http_request_reply(call->request, status, body);
    return TRUE;
}

gboolean croft_e2b_check_answered(GError **error)
{
    if (g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE) ||
        g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_INTERRUPTED))
        return FALSE;
    g_clear_error(error);
    return TRUE;
}

void croft_e2b_mark_sandbox_error(GError **error)
{
    if (g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) ||
        g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_WRONG_STATE)) {
        (*error)->code = CROFT_ERROR_INTERRUPTED;
        /* Not translated: the SDK picks its error class by these words. */
        g_prefix_error(error, "A running sandbox was not found: ");
    }
}

gboolean croft_e2b_open(CroftE2bCall *call, const char *operation, GVariant *argv, GError **error)
{
    g_clear_pointer(&call->guest, croft_guest_stream_free);
    call->guest = argv != NULL ? croft_guest_stream_exec(call->request, argv, error)
                               : croft_guest_stream_open(call->request, operation, error);
    croft_e2b_mark_sandbox_error(error);
    return call->guest != NULL;
}

CroftRecord *croft_e2b_perform(CroftE2bCall *call, const char *operation, GError **error)
{
    return croft_e2b_open(call, operation, NULL, error)
               ? croft_guest_stream_finish(call->guest, error)
               : NULL;
}

gboolean croft_e2b_reply_when_done(CroftE2bCall *call, GError **error)
{
    g_autoptr(CroftRecord) end = croft_guest_stream_finish(call->guest, error);

    return end != NULL && croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_new("a{sv}", NULL));
}

gboolean croft_e2b_add_user(CroftE2bCall *call, GError **error)
{
    const char *header = croft_http_request_header(call->request, "Authorization");
    g_autofree char *user = g_strdup(croft_e2b_query(call, "username"));

    if (user == NULL && header != NULL && g_ascii_strncasecmp(header, BASIC, strlen(BASIC)) == 0) {
        g_autofree char *pair = g_strdup(header + strlen(BASIC));
        gsize size = 0;

        if (strlen(pair) > 1)
            g_base64_decode_inplace(pair, &size);
        pair[size] = '\0';
        if (strchr(pair, ':') == NULL || !g_utf8_validate(pair, -1, NULL))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("Basic authentication must be a user's name and a colon"));
        user = g_strndup(pair, strcspn(pair, ":"));
    }
    if (user != NULL)
        g_variant_dict_insert(call->request->fields, "user", "s", user);
    return TRUE;
}

gboolean croft_e2b_add_file_user(CroftE2bCall *call, GError **error)
{
    g_variant_dict_insert(call->request->fields, "privileged", "b", TRUE);
    return croft_e2b_add_user(call, error);
}

GVariant *croft_e2b_field(const CroftRecord *record, const char *name)
{
    const char *value = croft_fields_get(record->fields, name);

    return g_variant_new_take_string(g_utf8_make_valid(value != NULL ? value : "", -1));
}
