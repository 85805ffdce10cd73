/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods for an owner's variables and secrets. */
#include "machine/access/env.h"

#include "machine/access/secrets.h"
#include "machine/access/services.h"
#include "machine/bus/methods.h"
#include "machine/sandbox/settle.h"
#include "machine/sandbox/variables.h"

static GVariant *handle_get_variables(CroftRequest *request, GError **error)
{
    g_autoptr(GVariant) variables = croft_env_get(request->host, request->owner.id, error);

    return variables != NULL ? g_variant_new_parsed("({'env': %v},)", variables) : NULL;
}

static GVariant *handle_set_variables(CroftRequest *request, GError **error)
{
    GVariant *variables = NULL;
    const CroftOption known[] = {{"env", CROFT_OPTION_MAP, &variables}, {NULL}};

    return croft_reply_done(croft_options_parse(request->options, known, error) &&
                            croft_request_require(variables != NULL, "env", error) &&
                            croft_variables_check_given(variables, error) &&
                            croft_env_set(request->host, request->owner.id, variables, error));
}

static GVariant *handle_delete_variable(CroftRequest *request, GError **error)
{
    return croft_reply_done(
        croft_env_remove(request->host, request->owner.id, croft_request_get_name(request), error));
}

static GVariant *handle_add_secret(CroftRequest *request, GError **error)
{
    CroftSecretDraft draft = {croft_request_get_name(request)};
    const CroftOption known[] = {
        {"upstream", CROFT_OPTION_STRING, &draft.upstream},
        {"header", CROFT_OPTION_STRING, &draft.header},
        {"prefix", CROFT_OPTION_STRING, &draft.prefix},
        {"value", CROFT_OPTION_STRING, &draft.value},
        {"replace", CROFT_OPTION_BOOLEAN, &draft.replace},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) ||
        !croft_request_require(draft.upstream != NULL, "upstream", error) ||
        !croft_request_require(draft.header != NULL, "header", error) ||
        !croft_request_require(draft.value != NULL, "value", error) ||
        !croft_secret_add(request->host, request->owner.id, &draft, error))
        return NULL;
    return croft_reply_one(
        croft_secret_describe(request->host, request->owner.id, draft.name, error));
}

static GVariant *handle_list_secrets(CroftRequest *request, GError **error)
{
    return croft_reply_one(croft_secrets_list(request->host, request->owner.id, error));
}

static GVariant *handle_delete_secret(CroftRequest *request, GError **error)
{
    return croft_reply_done(croft_secret_delete(request->host, request->owner.id,
                                                croft_request_get_name(request), error));
}

static CroftSandbox *begin_with_name(CroftRequest *request, const char **name, GError **error)
{
    const CroftOption known[] = {{"name", CROFT_OPTION_STRING, name}, {NULL}};

    if (!croft_options_parse(request->options, known, error) ||
        !croft_request_require(*name != NULL, "name", error))
        return NULL;
    return croft_sandbox_begin(request->host, request->sandbox, error);
}

static GVariant *handle_grant(CroftRequest *request, GError **error)
{
    const char *name = NULL;
    g_autoptr(CroftSandbox) sandbox = begin_with_name(request, &name, error);

    if (sandbox == NULL || !croft_grant_give(sandbox, name, error))
        return NULL;
    return croft_reply_one(croft_secret_describe(request->host, sandbox->owner, name, error));
}

static GVariant *handle_withdraw(CroftRequest *request, GError **error)
{
    const char *name = NULL;
    g_autoptr(CroftSandbox) sandbox = begin_with_name(request, &name, error);

    return croft_reply_done(sandbox != NULL && croft_grant_withdraw(sandbox, name, error));
}

static GVariant *handle_check_grant(CroftRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox =
        croft_ticket_redeem(request->host, croft_request_get_name(request), error);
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
