/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods for an owner's variables and secrets. */
#include "machine/account/env.h"

#include "machine/account/secrets.h"
#include "machine/bus/methods.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/services.h"
#include "machine/sandbox/variables.h"

static GVariant *handle_get_variables(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) variables = croft_env_get(request->host, request->owner.id, error);

    return variables != NULL ? g_variant_new_parsed("({'env': %v},)", variables) : NULL;
}

static GVariant *handle_set_variables(CroftBusRequest *request, GError **error)
{
    GVariant *variables = NULL;
    const CroftOption known[] = {{"env", CROFT_OPTION_MAP, &variables}, {NULL}};

    return croft_reply_done(croft_options_parse(request->options, known, error) &&
                            croft_bus_require(variables != NULL, "env", error) &&
                            croft_variables_check_given(variables, error) &&
                            croft_env_set(request->host, request->owner.id, variables, error));
}

static GVariant *handle_delete_variable(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_env_remove(request->host, request->owner.id,
                                             croft_bus_request_get_name(request), error));
}

static GVariant *handle_add_secret(CroftBusRequest *request, GError **error)
{
    CroftSecretSpec spec = {croft_bus_request_get_name(request)};
    const CroftOption known[] = {
        {"upstream", CROFT_OPTION_STRING, &spec.upstream},
        {"header", CROFT_OPTION_STRING, &spec.header},
        {"prefix", CROFT_OPTION_STRING, &spec.prefix},
        {"value", CROFT_OPTION_STRING, &spec.value},
        {"replace", CROFT_OPTION_BOOLEAN, &spec.replace},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) ||
        !croft_bus_require(spec.upstream != NULL, "upstream", error) ||
        !croft_bus_require(spec.header != NULL, "header", error) ||
        !croft_bus_require(spec.value != NULL, "value", error) ||
        !croft_secret_add(request->host, request->owner.id, &spec, error))
        return NULL;
    return croft_reply_one(
        croft_secret_describe(request->host, request->owner.id, spec.name, error));
}

static GVariant *handle_list_secrets(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_secrets_list(request->host, request->owner.id, error));
}

static GVariant *handle_delete_secret(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_secret_delete(request->host, request->owner.id,
                                                croft_bus_request_get_name(request), error));
}

static CroftSandbox *begin_with_name(CroftBusRequest *request, const char **name, GError **error)
{
    const CroftOption known[] = {{"name", CROFT_OPTION_STRING, name}, {NULL}};

    if (!croft_options_parse(request->options, known, error) ||
        !croft_bus_require(*name != NULL, "name", error))
        return NULL;
    return croft_sandbox_lock(request->host, request->sandbox, error);
}

static GVariant *handle_grant(CroftBusRequest *request, GError **error)
{
    const char *name = NULL;
    g_autoptr(CroftSandbox) sandbox = begin_with_name(request, &name, error);

    if (sandbox == NULL || !croft_grant_give(sandbox, name, error))
        return NULL;
    return croft_reply_one(croft_secret_describe(request->host, sandbox->owner, name, error));
}

static GVariant *handle_withdraw(CroftBusRequest *request, GError **error)
{
    const char *name = NULL;
    g_autoptr(CroftSandbox) sandbox = begin_with_name(request, &name, error);

    return croft_reply_done(sandbox != NULL && croft_grant_withdraw(sandbox, name, error));
}

static GVariant *handle_check_grant(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox =
        croft_ticket_authenticate(request->host, croft_bus_request_get_name(request), error);
    const char *name;

    g_variant_get_child(request->call->parameters, 1, "&s", &name);
    g_autoptr(GVariant) grant = sandbox != NULL ? croft_grant_find(sandbox, name, error) : NULL;
    return croft_reply_one(grant);
}

const CroftMethod croft_env_methods[] = {
    {"GetVariables", CROFT_ACTION_MANAGE, handle_get_variables},
    {"SetVariables", CROFT_ACTION_MANAGE, handle_set_variables, TRUE},
    {"DeleteVariable", CROFT_ACTION_MANAGE, handle_delete_variable},
    {"AddSecret", CROFT_ACTION_MANAGE, handle_add_secret, TRUE},
    {"ListSecrets", CROFT_ACTION_VIEW, handle_list_secrets},
    {"DeleteSecret", CROFT_ACTION_MANAGE, handle_delete_secret},
    {"GrantSecret", CROFT_ACTION_MANAGE, handle_grant, TRUE},
    {"RevokeSecret", CROFT_ACTION_MANAGE, handle_withdraw, TRUE},
    {"CheckGrant", CROFT_ACTION_OF_PROXY, handle_check_grant},
    {NULL},
};
