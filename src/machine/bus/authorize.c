/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/authorize.h"

#include <glib/gi18n.h>

#include "machine/account/keys.h"
#include "machine/account/reach.h"
#include "machine/base/operation.h"
#include "machine/node/guest.h"
#include "machine/sandbox/services.h"

/* The options that are for authorisation, and not for the handler. */
typedef struct {
    GVariant *user;
    GVariant *key;
    GVariant *ticket;
    GVariant *audience;
    GVariant *reach;
    GVariant *request_id;
} Claims;

static void claims_clear(Claims *claims)
{
    g_clear_pointer(&claims->user, g_variant_unref);
    g_clear_pointer(&claims->key, g_variant_unref);
    g_clear_pointer(&claims->ticket, g_variant_unref);
    g_clear_pointer(&claims->audience, g_variant_unref);
    g_clear_pointer(&claims->reach, g_variant_unref);
    g_clear_pointer(&claims->request_id, g_variant_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Claims, claims_clear)

static const char *text_of(GVariant *value)
{
    return value != NULL ? g_variant_get_string(value, NULL) : NULL;
}

static GVariant **find_claim(Claims *claims, const char *name)
{
    const struct {
        const char *name;
        GVariant **slot;
    } claim_options[] = {
        {"caller", &claims->user},         {"callerKey", &claims->key},
        {"callerTicket", &claims->ticket}, {"callerAudience", &claims->audience},
        {"callerReach", &claims->reach},   {"requestId", &claims->request_id},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(claim_options); i++) {
        if (g_str_equal(claim_options[i].name, name))
            return claim_options[i].slot;
    }
    return NULL;
}

/* Returns the other options. A name may not repeat, or this file and a handler could disagree. */
static GVariant *take_claims(GVariant *parameters, Claims *claims, GError **error)
{
    g_autoptr(GVariant) last =
        g_variant_get_child_value(parameters, g_variant_n_children(parameters) - 1);
    g_auto(GVariantBuilder) options = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gboolean has_options = g_variant_is_of_type(last, G_VARIANT_TYPE_VARDICT);

    if (has_options && !croft_options_check_size(last, error))
        return NULL;
    for (gsize i = 0; has_options && i < g_variant_n_children(last); i++) {
        g_autoptr(GVariant) value = NULL;
        char *name;

        g_variant_get_child(last, i, "{sv}", &name, &value);
        GVariant **slot = find_claim(claims, name);
        if (!g_hash_table_add(seen, name)) {
            g_autofree char *quoted = croft_quote(name);

            croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is given twice"), quoted);
            return NULL;
        }
        if (slot == NULL) {
            g_variant_builder_add(&options, "{sv}", name, value);
        } else if (slot == &claims->user || g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)) {
            *slot = g_steal_pointer(&value);
        } else {
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" must be a string"), name);
            return NULL;
        }
    }
    return g_variant_ref_sink(g_variant_builder_end(&options));
}

static gboolean authenticate_ticket(CroftBusRequest *request, const char *ticket, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_ticket_authenticate(request->host, ticket, error);

    if (sandbox == NULL)
        return FALSE;
    if (sandbox->isolated)
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("An isolated sandbox cannot use the API"));
    croft_rights_for_guest(sandbox, &request->rights);
    return TRUE;
}

/* Each gateway passes on one kind of identity, and has no rights of its own. */
static gboolean check_claims(const CroftCaller *caller, const Claims *claims, const char *action,
                             GError **error)
{
    int count = (claims->user != NULL) + (claims->key != NULL) + (claims->ticket != NULL);

    if (count == 0)
        return !croft_caller_is_gateway(caller) || g_str_equal(action, CROFT_ACTION_OF_GATEWAY) ||
               croft_fail(error, CROFT_ERROR_FORBIDDEN, _("A gateway must say who is calling"));
    if ((claims->user != NULL &&
         !croft_caller_check_may_speak(caller, CROFT_GATEWAY_USER, error)) ||
        (claims->key != NULL &&
         !croft_caller_check_may_speak(caller, CROFT_EDGE_GATEWAY_USER, error)) ||
        (claims->ticket != NULL &&
         !croft_caller_check_may_speak(caller, CROFT_GUEST_GATEWAY_USER, error)))
        return FALSE;
    return count == 1 ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A call can have only one caller"));
}

static gboolean find_rights(CroftBusRequest *request, CroftCaller *caller, const Claims *claims,
                            const char *action, GError **error)
{
    if (!check_claims(caller, claims, action, error))
        return FALSE;
    if (claims->key != NULL)
        return croft_key_authenticate(request->host, text_of(claims->key),
                                      text_of(claims->audience), &request->rights, error);
    if (claims->ticket != NULL)
        return authenticate_ticket(request, text_of(claims->ticket), error);
    if ((claims->user != NULL && !croft_caller_speak_for(caller, claims->user, error)) ||
        !croft_caller_authorize(request->host, caller, action, error))
        return FALSE;
    return croft_action_is_a_services(action) ||
           croft_rights_for_user(request->host, caller->uid, &request->rights, error);
}

/* Any caller may restrict itself. */
static gboolean limit_reach(CroftRights *rights, const char *reach, GError **error)
{
    if (reach != NULL && !g_str_equal(reach, "own"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The only reach is \"own\""));
    if (reach != NULL)
        croft_reach_limit(rights);
    return TRUE;
}

static void set_actor(const CroftRights *rights, const char *request_id)
{
    CroftActor actor = {0};

    g_strlcpy(actor.key, rights->key, sizeof actor.key);
    g_strlcpy(actor.guest, rights->guest, sizeof actor.guest);
    if (request_id != NULL)
        g_strlcpy(actor.request_id, request_id, sizeof actor.request_id);
    g_strcanon(actor.request_id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.", '_');
    croft_actor_set(&actor);
}

static void force_isolation(CroftBusRequest *request)
{
    g_autoptr(GVariant) given = request->options;
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(given);

    g_variant_dict_insert(&options, "isolated", "b", TRUE);
    request->options = g_variant_ref_sink(g_variant_dict_end(&options));
}

static gboolean check_access(CroftBusRequest *request, GError **error)
{
    const char *method = request->method->name, *path = request->path;
    g_autoptr(CroftSandbox) sandbox = NULL;
    gboolean has_name = g_variant_get_type_string(request->call->parameters)[1] == 's';

    if (!g_str_equal(path, CROFT_MANAGER_PATH)) {
        request->sandbox = strrchr(path, '/') + 1;
        sandbox = croft_sandbox_find(request->host, &request->owner, request->sandbox, error);
        if (sandbox == NULL)
            return FALSE;
    }

    CroftAccessRequest attempt = {
        method, sandbox, has_name ? croft_bus_request_get_name(request) : NULL, request->options};
    if (!croft_reach_check(request->host, &request->rights, &attempt, error) ||
        !croft_rights_check(request->host, &request->rights, &attempt, error))
        return FALSE;
    if (croft_rights_force_isolation(&request->rights, &attempt))
        force_isolation(request);
    return TRUE;
}

GVariant *croft_bus_answer(CroftBusRequest *request, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GVariant *reply =
        check_access(request, &failure) ? request->method->handle(request, &failure) : NULL;

    if (reply != NULL)
        return g_variant_take_ref(reply);
    croft_error_translate(failure);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

gboolean croft_bus_authenticate(CroftBusRequest *request, CroftCaller *caller, GError **error)
{
    GDBusMessage *message = g_dbus_method_invocation_get_message(request->call->invocation);
    g_auto(Claims) claims = {0};

    *caller = (CroftCaller){g_dbus_message_get_sender(message), request->call->uid};
    caller->interactive =
        g_dbus_message_get_flags(message) & G_DBUS_MESSAGE_FLAGS_ALLOW_INTERACTIVE_AUTHORIZATION;
    if ((request->options = take_claims(request->call->parameters, &claims, error)) == NULL ||
        !find_rights(request, caller, &claims, request->method->action, error) ||
        !limit_reach(&request->rights, text_of(claims.reach), error))
        return FALSE;
    request->caller = caller;
    request->owner = request->rights.owner;
    set_actor(&request->rights, text_of(claims.request_id));
    return TRUE;
}
