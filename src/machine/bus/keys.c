/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods for keys. */
#include "machine/account/keys.h"

#include <glib/gi18n.h>

#include "machine/bus/methods.h"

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

static GVariant *handle_describe_caller(CroftBusRequest *request, GError **error)
{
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

static GVariant *handle_create(CroftBusRequest *request, GError **error)
{
    CroftKeySpec spec = {0};
    const char *owner = NULL;
    GVariant *scopes = NULL;
    const CroftOption known[] = {
        {"name", CROFT_OPTION_STRING, &spec.name},
        {"scopes", CROFT_OPTION_LIST, &scopes},
        {"sandbox", CROFT_OPTION_STRING, &spec.sandbox},
        {"isolated", CROFT_OPTION_BOOLEAN, &spec.isolated},
        {"expiresInSeconds", CROFT_OPTION_SECONDS, &spec.life, 0, CROFT_KEY_LIFE_MAX},
        {"sshKey", CROFT_OPTION_STRING, &spec.ssh_key},
        {"audience", CROFT_OPTION_STRING, &spec.audience},
        {"allSandboxes", CROFT_OPTION_BOOLEAN, &spec.all_sandboxes},
        {"owner", CROFT_OPTION_STRING, &owner},
        {NULL},
    };
    CroftRights maker;

    if (!croft_options_parse(request->options, known, error) ||
        !parse_scopes(scopes, &spec.scopes, error) || !act_for(request, owner, &maker, error))
        return NULL;
    return croft_reply_one(croft_key_create(request->host, &maker, &spec, error));
}

static GVariant *handle_list(CroftBusRequest *request, GError **error)
{
    const char *owner = NULL;
    const CroftOption known[] = {{"owner", CROFT_OPTION_STRING, &owner}, {NULL}};
    CroftRights rights;

    if (!croft_options_parse(request->options, known, error) ||
        !act_for(request, owner, &rights, error))
        return NULL;
    return croft_reply_one(croft_keys_list(request->host, &rights, error));
}

static GVariant *handle_revoke(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_key_revoke(request->host, &request->rights,
                                             croft_bus_request_get_name(request), error));
}

static GVariant *handle_derive(CroftBusRequest *request, GError **error)
{
    g_autofree char *key =
        croft_key_derive(request->host, &request->rights, request->sandbox, error);

    return key != NULL ? g_variant_new_parsed("({'key': <%s>},)", key) : NULL;
}

const CroftMethod croft_key_methods[] = {
    {"DescribeCaller", CROFT_ACTION_VIEW, handle_describe_caller},
    {"CreateKey", CROFT_ACTION_MANAGE, handle_create, TRUE},
    {"ListKeys", CROFT_ACTION_VIEW, handle_list, TRUE},
    {"RevokeKey", CROFT_ACTION_MANAGE, handle_revoke},
    {"DeriveKey", CROFT_ACTION_MANAGE, handle_derive},
    {NULL},
};
