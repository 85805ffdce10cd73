/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods for keys. */
#include "machine/account/keys.h"

#include <glib/gi18n.h>

#include "api/methods.h"
#include "machine/account/consents.h"
#include "machine/account/owner.h"
#include "machine/account/tokens.h"
#include "machine/bus/caller.h"
#include "machine/bus/methods.h"
#include "machine/records/access-tokens.h"

/* The caller's rights or, for the administrator, those of the owner @name. */
static gboolean act_for(CroftBusRequest *request, const char *name, CroftRights *rights,
                        GError **error)
{
    *rights = request->rights;
    if (name == NULL)
        return TRUE;
    if (rights->key[0] != '\0' || rights->guest[0] != '\0')
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("\"owner\" is for an administrator, on the host itself"));
    return croft_caller_authorize(request->host, request->caller, CROFT_ACTION_ADMINISTER, error) &&
           croft_owner_find(request->host, name, &rights->owner, error);
}

GVariant *croft_handle_describe_caller(CroftBusRequest *request, GError **error)
{
    if (!croft_key_check_token(&request->rights, error))
        return NULL;
    return croft_reply_one(croft_rights_describe(request->host, &request->rights, error));
}

static gboolean parse_scopes(GVariant *list, guint *scopes, GError **error)
{
    g_autofree const char **names = list != NULL ? g_variant_get_strv(list, NULL) : NULL;

    if (names != NULL && names[0] == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"scopes\" is empty: name one, or leave it out for all"));
    return names == NULL || croft_scopes_parse(names, scopes, error);
}

GVariant *croft_handle_create_key(CroftBusRequest *request, const CroftCreateKeyOptions *options,
                                  GError **error)
{
    CroftKeySpec spec = {
        .name = options->name,
        .sandbox = options->sandbox,
        .isolated = options->isolated,
        .life = options->expires_in_seconds,
        .ssh_key = options->ssh_key,
        .audience = options->audience,
        .all_sandboxes = options->all_sandboxes,
    };
    CroftRights maker;

    if (!parse_scopes(options->scopes, &spec.scopes, error) ||
        !act_for(request, options->owner, &maker, error))
        return NULL;
    return croft_reply_one(croft_key_create(request->host, &maker, &spec, error));
}

GVariant *croft_handle_list_keys(CroftBusRequest *request, const CroftListKeysOptions *options,
                                 GError **error)
{
    CroftRights rights;

    if (!act_for(request, options->owner, &rights, error))
        return NULL;
    return croft_reply_one(croft_keys_list(request->host, &rights, error));
}

GVariant *croft_handle_revoke_key(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_key_revoke(request->host, &request->rights,
                                             croft_bus_request_get_name(request), error));
}

GVariant *croft_handle_issue_code(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) consent = g_variant_get_child_value(request->call->parameters, 0);
    char *code = croft_consent_add(request->host, consent, error);

    return code != NULL ? croft_reply_one(g_variant_new_take_string(code)) : NULL;
}

GVariant *croft_handle_use_code(CroftBusRequest *request, const CroftUseCodeOptions *options,
                                GError **error)
{
    return croft_reply_one(croft_consent_use(croft_bus_request_get_name(request), options->spend,
                                             options->key, error));
}

static const char *get_client(const CroftBusRequest *request)
{
    const char *client;

    g_variant_get_child(request->call->parameters, 1, "&s", &client);
    return client;
}

GVariant *croft_handle_issue_tokens(CroftBusRequest *request,
                                    const CroftIssueTokensOptions *options, GError **error)
{
    const char *key = croft_bus_request_get_name(request);
    CroftRights rights;

    if (!croft_key_authenticate(request->host, key, CROFT_AUDIENCE_MCP, &rights, error))
        return NULL;
    /* Either would be exchanged for more than it is. */
    if (rights.is_derived || rights.token_expires_at != 0) {
        croft_fail(error, CROFT_ERROR_FORBIDDEN, _("Tokens are made only from a key itself"));
        return NULL;
    }

    g_autofree CroftKeyRecord *record = croft_records_get_key(request->host, rights.key, error);
    return record != NULL ? croft_reply_one(croft_tokens_issue(
                                request->host, record, get_client(request), options->life_seconds))
                          : NULL;
}

GVariant *croft_handle_refresh_tokens(CroftBusRequest *request,
                                      const CroftRefreshTokensOptions *options, GError **error)
{
    return croft_reply_one(croft_tokens_refresh(request->host, croft_bus_request_get_name(request),
                                                get_client(request), options->life_seconds, error));
}

GVariant *croft_handle_derive_key(CroftBusRequest *request, GError **error)
{
    g_autofree char *key =
        croft_key_derive(request->host, &request->rights, request->sandbox, error);

    if (key == NULL || !croft_records_add_access_token(request->host, request->sandbox,
                                                       request->rights.key, error))
        return NULL;
    return g_variant_new_parsed("({'key': <%s>},)", key);
}
