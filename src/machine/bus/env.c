/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods for an owner's variables and secrets. */
#include "machine/account/env.h"

#include "api/methods.h"
#include "machine/account/secrets.h"
#include "machine/bus/methods.h"
#include "machine/sandbox/grants.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/services.h"
#include "machine/sandbox/variables.h"

GVariant *croft_handle_get_variables(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) variables = croft_env_get(request->host, request->owner.id, error);

    return variables != NULL ? g_variant_new_parsed("({'env': %v},)", variables) : NULL;
}

GVariant *croft_handle_set_variables(CroftBusRequest *request,
                                     const CroftSetVariablesOptions *options, GError **error)
{
    return croft_reply_done(croft_variables_check_given(options->env, error) &&
                            croft_env_set(request->host, request->owner.id, options->env, error));
}

GVariant *croft_handle_delete_variable(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_env_remove(request->host, request->owner.id,
                                             croft_bus_request_get_name(request), error));
}

GVariant *croft_handle_add_secret(CroftBusRequest *request, const CroftAddSecretOptions *options,
                                  GError **error)
{
    CroftSecretSpec spec = {
        .name = croft_bus_request_get_name(request),
        .upstream = options->upstream,
        .header = options->header,
        .prefix = options->prefix,
        .value = options->value,
        .replace = options->replace,
    };

    if (!croft_secret_add(request->host, request->owner.id, &spec, error))
        return NULL;
    return croft_reply_one(
        croft_secret_describe(request->host, request->owner.id, spec.name, error));
}

GVariant *croft_handle_list_secrets(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_secrets_list(request->host, request->owner.id, error));
}

GVariant *croft_handle_delete_secret(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_secret_delete(request->host, request->owner.id,
                                                croft_bus_request_get_name(request), error));
}

GVariant *croft_handle_grant_secret(CroftBusRequest *request,
                                    const CroftGrantSecretOptions *options, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(request->host, request->sandbox, error);

    if (sandbox == NULL || !croft_grant_give(sandbox, options->name, error))
        return NULL;
    return croft_reply_one(
        croft_secret_describe(request->host, sandbox->owner, options->name, error));
}

GVariant *croft_handle_revoke_secret(CroftBusRequest *request,
                                     const CroftRevokeSecretOptions *options, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(request->host, request->sandbox, error);

    return croft_reply_done(sandbox != NULL && croft_grant_withdraw(sandbox, options->name, error));
}

GVariant *croft_handle_check_grant(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox =
        croft_ticket_authenticate(request->host, croft_bus_request_get_name(request), error);
    const char *name;

    g_variant_get_child(request->call->parameters, 1, "&s", &name);
    g_autoptr(GVariant) grant = sandbox != NULL ? croft_grant_find(sandbox, name, error) : NULL;
    return croft_reply_one(grant);
}
