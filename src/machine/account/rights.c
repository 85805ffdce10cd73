/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/rights.h"

#include <glib/gi18n.h>

#include "machine/account/owner.h"
#include "machine/cluster/snapshots.h"

static const char *const scope_names[] = {CROFT_SCOPE_NAMES};

static guint find_scope(const char *name)
{
    for (gsize i = 0; i < G_N_ELEMENTS(scope_names); i++) {
        if (g_str_equal(scope_names[i], name))
            return 1U << i;
    }
    return g_str_equal(name, "all") ? CROFT_SCOPES_ALL : 0;
}

gboolean croft_scopes_parse(const char *const *names, guint *scopes, GError **error)
{
    for (*scopes = CROFT_SCOPE_READ; *names != NULL; names++) {
        g_autofree char *quoted = croft_quote(*names);

        if (find_scope(*names) == 0) {
            g_autofree char *known = g_strjoin(", ", CROFT_SCOPE_NAMES, NULL);

            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("%s is not a scope: use %s or all"), quoted, known);
        }
        *scopes |= find_scope(*names);
    }
    if (*scopes & CROFT_SCOPE_EXEC)
        *scopes |= CROFT_SCOPE_SSH;
    return TRUE;
}

GStrv croft_scopes_list(guint scopes)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    for (gsize i = 0; i < G_N_ELEMENTS(scope_names); i++) {
        if (scopes & (1U << i))
            g_strv_builder_add(names, scope_names[i]);
    }
    return g_strv_builder_end(names);
}

gboolean croft_rights_for_user(CroftHost *host, uid_t uid, CroftRights *rights, GError **error)
{
    *rights = (CroftRights){.owner_is_root = uid == 0, .scopes = CROFT_SCOPES_ALL};
    return croft_owner_for_user(host, uid, &rights->owner, error);
}

void croft_rights_for_guest(const CroftSandbox *sandbox, CroftRights *rights)
{
    *rights = (CroftRights){{sandbox->owner}, .scopes = CROFT_SCOPES_ALL};
    g_strlcpy(rights->guest, sandbox->id, sizeof rights->guest);
    if (!sandbox->owner_access) {
        g_strlcpy(rights->owner.sandbox, sandbox->id, sizeof rights->owner.sandbox);
        rights->scopes = CROFT_SCOPE_READ;
    }
}

gboolean croft_rights_are_unrestricted(const CroftRights *rights)
{
    return rights->scopes == CROFT_SCOPES_ALL && rights->owner.sandbox[0] == '\0' &&
           !rights->isolated && !rights->only_mcp && rights->expires_at == 0;
}

static const CroftMethodRights *find_rule(const char *method)
{
    const CroftMethodRights *rule = croft_method_rights;

    while (rule->method != NULL && !g_str_equal(rule->method, method))
        rule++;
    return rule->method != NULL ? rule : NULL;
}

gboolean croft_method_has_trait(const char *method, CroftTrait trait)
{
    const CroftMethodRights *rule = find_rule(method);

    return rule != NULL && (rule->traits & trait) != 0;
}

static guint scopes_needed(const CroftMethodRights *rule, const CroftAccessRequest *attempt)
{
    g_autoptr(GVariant) secrets = g_variant_lookup_value(attempt->options, "secrets", NULL);

    if (g_str_equal(attempt->method, "OpenTunnel") && g_strcmp0(attempt->name, "ssh") != 0)
        return CROFT_SCOPE_EXEC;
    if (secrets != NULL && g_variant_is_container(secrets) && g_variant_n_children(secrets) > 0)
        return rule->scopes | CROFT_SCOPE_ENV;
    return rule->scopes;
}

static gboolean check_scopes(const CroftRights *rights, guint needed, GError **error)
{
    g_auto(GStrv) missing = croft_scopes_list(needed & ~rights->scopes);

    return missing[0] == NULL ||
           croft_fail(error, CROFT_ERROR_FORBIDDEN,
                      _("This key lacks the scope \"%s\": use one that has it"), missing[0]);
}

static gboolean check_snapshot(CroftHost *host, const CroftRights *rights,
                               const CroftAccessRequest *attempt, GError **error)
{
    const char *name = attempt->name;

    if (rights->owner.sandbox[0] == '\0' ||
        (name == NULL && !g_variant_lookup(attempt->options, "snapshot", "&s", &name)))
        return TRUE;

    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_locate(host, rights->owner.id, name, NULL);
    g_autofree char *quoted = croft_quote(name);
    return (snapshot != NULL && croft_owner_sees(&rights->owner, snapshot->sandbox)) ||
           croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("There is no snapshot %s: \"croft snapshot list\" shows yours"), quoted);
}

/* Whoever runs code in a sandbox with its owner's rights has them too. */
static gboolean check_no_gain(const CroftMethodRights *rule, const CroftAccessRequest *attempt,
                              GError **error)
{
    const char *access = NULL;

    g_variant_lookup(attempt->options, "access", "&s", &access);
    if (g_strcmp0(access, "owner") != 0 &&
        !((rule->traits & CROFT_TRAIT_ACTS_AS_GUEST) && attempt->sandbox != NULL &&
          attempt->sandbox->owner_access))
        return TRUE;
    return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                      _("A sandbox with access \"owner\" has more rights than this key: use a key "
                        "with no limit of scope, sandbox or time"));
}

gboolean croft_rights_check(CroftHost *host, const CroftRights *rights,
                            const CroftAccessRequest *attempt, GError **error)
{
    const CroftMethodRights *rule = find_rule(attempt->method);
    gboolean is_restricted = rights->owner.sandbox[0] != '\0';

    if (rights->key[0] == '\0' && rights->guest[0] == '\0')
        return TRUE;
    if (rule == NULL)
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("This is for an administrator, on the host itself"));
    if (croft_rights_are_unrestricted(rights))
        return TRUE;
    if (rights->is_derived && !(rule->traits & CROFT_TRAIT_DERIVED))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("A sandbox's access token is for its commands and files alone: use the "
                            "key that it came from"));
    if (rights->guest[0] != '\0' && !(rule->traits & CROFT_TRAIT_GUEST))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("A sandbox may only look at, snapshot, suspend and stop itself, unless "
                            "it was made with --access owner"));
    if (rights->guest[0] == '\0' && !check_scopes(rights, scopes_needed(rule, attempt), error))
        return FALSE;
    if (is_restricted && !(rule->traits & CROFT_TRAIT_RESTRICTED))
        return croft_fail(
            error, CROFT_ERROR_FORBIDDEN,
            _("This key is restricted to one sandbox, and this call is not about that sandbox"));
    return check_no_gain(rule, attempt, error) && (!(rule->traits & CROFT_TRAIT_NAMES_SNAPSHOT) ||
                                                   check_snapshot(host, rights, attempt, error));
}

gboolean croft_rights_force_isolation(const CroftRights *rights, const CroftAccessRequest *attempt)
{
    return rights->isolated && croft_method_has_trait(attempt->method, CROFT_TRAIT_CREATES);
}

static void add_unless_empty(GVariantDict *fields, const char *name, const char *text)
{
    if (text != NULL && text[0] != '\0')
        g_variant_dict_insert(fields, name, "s", text);
}

GVariant *croft_rights_describe(CroftHost *host, const CroftRights *rights, GError **error)
{
    g_autofree CroftOwnerRecord *owner = croft_records_get_owner(host, rights->owner.id, error);

    if (owner == NULL)
        return NULL;

    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    g_auto(GStrv) scopes = croft_scopes_list(rights->scopes);
    g_autofree char *expires_at =
        rights->expires_at != 0 ? croft_time_format(rights->expires_at) : NULL;
    const char *unless_key = rights->guest[0] != '\0' ? "sandbox" : "user";

    add_unless_empty(&fields, "owner", owner->name);
    add_unless_empty(&fields, "kind", rights->key[0] != '\0' ? "key" : unless_key);
    g_variant_dict_insert(&fields, "scopes", "^as", scopes);
    g_variant_dict_insert(&fields, "isolated", "b", rights->isolated);
    if (rights->all_sandboxes)
        g_variant_dict_insert(&fields, "allSandboxes", "b", TRUE);
    add_unless_empty(&fields, "key", rights->key);
    add_unless_empty(&fields, "sandbox",
                     rights->guest[0] != '\0' ? rights->guest : rights->owner.sandbox);
    add_unless_empty(&fields, "audience", rights->only_mcp ? CROFT_AUDIENCE_MCP : NULL);
    add_unless_empty(&fields, "expiresAt", expires_at);
    return g_variant_dict_end(&fields);
}
