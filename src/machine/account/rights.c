/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/rights.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/sandbox/snapshot.h"

#define READ CROFT_SCOPE_READ
#define EXEC CROFT_SCOPE_EXEC
#define SSH CROFT_SCOPE_SSH
#define MANAGE CROFT_SCOPE_MANAGE
#define PORTS CROFT_SCOPE_PORTS
#define ENV CROFT_SCOPE_ENV
#define KEYS CROFT_SCOPE_KEYS

static const char *const scope_names[] = {"read", "exec", "ssh", "manage", "ports", "env", "keys"};

enum {
    RESTRICTED = 1 << 0, /* open to a key that is tied to one sandbox */
    SELF = 1 << 1,       /* open to a guest about itself, whatever the scope */
    ENTERS = 1 << 2,     /* lets the caller act as the guest, and so with the guest's rights */
    SNAPSHOT = 1 << 3,   /* names a snapshot */
    MAKES = 1 << 4,      /* makes sandboxes */
    DERIVED = 1 << 5,    /* open to a derived key */
    LOOKS = RESTRICTED | SELF,
};

typedef struct {
    const char *method;
    guint scopes;
    guint traits;
} Rule;

static const Rule rules[] = {
    {"DescribeCaller", READ, LOOKS | DERIVED},
    {"GetSandbox", READ, LOOKS | DERIVED},
    {"ListSandboxes", READ, LOOKS},
    {"Describe", READ, LOOKS | DERIVED},
    {"Get", READ, LOOKS},
    {"GetAll", READ, LOOKS},
    {"GetHistory", READ, LOOKS},
    {"GetLogs", READ, LOOKS},
    {"GetNetworks", READ, LOOKS},
    {"GetEgress", READ, LOOKS},
    {"ListPorts", READ, LOOKS},
    {"ListSnapshots", READ, LOOKS},
    {"DescribeSnapshot", READ, LOOKS | SNAPSHOT},
    {"ListImages", READ, RESTRICTED},
    {"DeriveKey", READ, RESTRICTED},
    {"GetSandboxMetrics", READ, LOOKS},
    {"GetLimits", READ, RESTRICTED},
    {"GetUsage", READ, RESTRICTED},
    {"ListEvents", READ, RESTRICTED},
    {"GetHostMetrics", READ},

    {"Exec", EXEC, RESTRICTED | ENTERS | DERIVED},
    {"Run", EXEC, RESTRICTED | ENTERS | DERIVED},
    {"OpenStream", EXEC, RESTRICTED | ENTERS | DERIVED},
    {"BeginExec", EXEC, RESTRICTED | DERIVED},
    {"OpenTunnel", SSH, RESTRICTED | ENTERS},

    {"Create", MANAGE, MAKES},
    {"CreateSandbox", MANAGE, MAKES},
    {"Replay", MANAGE, RESTRICTED | SELF},
    {"Fork", MANAGE, MAKES | ENTERS},
    {"Update", MANAGE, RESTRICTED},
    {"Delete", MANAGE, RESTRICTED},
    {"Suspend", MANAGE, RESTRICTED | SELF},
    {"Stop", MANAGE, RESTRICTED | SELF},
    {"Snapshot", MANAGE, RESTRICTED | SELF},
    {"Resume", MANAGE, RESTRICTED},
    {"Reboot", MANAGE, RESTRICTED},
    {"Rollback", MANAGE, RESTRICTED | ENTERS | SNAPSHOT},
    {"SetEgress", MANAGE, RESTRICTED},
    {"SetNetworks", MANAGE},
    {"DeleteSnapshot", MANAGE, RESTRICTED | SNAPSHOT},
    {"UnshareSnapshot", MANAGE, RESTRICTED | SNAPSHOT},
    /* These take files out, or bring code in. */
    {"ExportSnapshot", MANAGE | EXEC, RESTRICTED | SNAPSHOT},
    {"ShareSnapshot", MANAGE | EXEC, RESTRICTED | SNAPSHOT},
    {"ImportSnapshot", MANAGE | EXEC},
    {"AcceptSnapshot", MANAGE | EXEC},

    {"HostPort", PORTS, RESTRICTED},
    {"UnhostPort", PORTS, RESTRICTED},

    {"GetVariables", ENV},
    {"SetVariables", ENV},
    {"DeleteVariable", ENV},
    {"AddSecret", ENV},
    {"ListSecrets", ENV},
    {"DeleteSecret", ENV},
    {"GrantSecret", ENV},
    {"RevokeSecret", ENV, RESTRICTED},

    {"CreateKey", KEYS, RESTRICTED},
    {"ListKeys", KEYS, RESTRICTED},
    {"RevokeKey", KEYS, RESTRICTED},
};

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
    for (*scopes = READ; *names != NULL; names++) {
        g_autofree char *quoted = croft_quote(*names);

        if (find_scope(*names) == 0)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("%s is not a scope: use read, exec, ssh, manage, ports, env, keys "
                                "or all"),
                              quoted);
        *scopes |= find_scope(*names);
    }
    if (*scopes & EXEC)
        *scopes |= SSH;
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
        rights->scopes = READ;
    }
}

gboolean croft_rights_are_unrestricted(const CroftRights *rights)
{
    return rights->scopes == CROFT_SCOPES_ALL && rights->owner.sandbox[0] == '\0' &&
           !rights->isolated && !rights->only_mcp && rights->expires_at == 0;
}

static const Rule *find_rule(const char *method)
{
    for (gsize i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (g_str_equal(rules[i].method, method))
            return &rules[i];
    }
    return NULL;
}

static guint scopes_needed(const Rule *rule, const CroftAccessRequest *attempt)
{
    g_autoptr(GVariant) secrets = g_variant_lookup_value(attempt->options, "secrets", NULL);

    if (g_str_equal(attempt->method, "OpenTunnel") && g_strcmp0(attempt->name, "ssh") != 0)
        return EXEC;
    if (secrets != NULL && g_variant_is_container(secrets) && g_variant_n_children(secrets) > 0)
        return rule->scopes | ENV;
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

    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_find(host, rights->owner.id, name, NULL);
    g_autofree char *quoted = croft_quote(name);
    return (snapshot != NULL && croft_owner_sees(&rights->owner, snapshot->sandbox)) ||
           croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("There is no snapshot %s: \"croft snapshot list\" shows yours"), quoted);
}

/* Whoever runs code in a sandbox with its owner's rights has them too. */
static gboolean check_no_gain(const Rule *rule, const CroftAccessRequest *attempt, GError **error)
{
    const char *access = NULL;

    g_variant_lookup(attempt->options, "access", "&s", &access);
    if (g_strcmp0(access, "owner") != 0 &&
        !((rule->traits & ENTERS) && attempt->sandbox != NULL && attempt->sandbox->owner_access))
        return TRUE;
    return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                      _("A sandbox with access \"owner\" has more rights than this key: use a key "
                        "with no limit of scope, sandbox or time"));
}

gboolean croft_rights_check(CroftHost *host, const CroftRights *rights,
                            const CroftAccessRequest *attempt, GError **error)
{
    const Rule *rule = find_rule(attempt->method);
    gboolean tied = rights->owner.sandbox[0] != '\0';

    if (rights->key[0] == '\0' && rights->guest[0] == '\0')
        return TRUE;
    if (rule == NULL)
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("This is for an administrator, on the host itself"));
    if (croft_rights_are_unrestricted(rights))
        return TRUE;
    if (rights->is_derived && !(rule->traits & DERIVED))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("A sandbox's access token is for its commands and files alone: use the "
                            "key that it came from"));
    if (rights->guest[0] != '\0' && !(rule->traits & SELF))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("A sandbox may only look at, snapshot, suspend and stop itself, unless "
                            "it was made with --access owner"));
    if (rights->guest[0] == '\0' && !check_scopes(rights, scopes_needed(rule, attempt), error))
        return FALSE;
    if (tied && !(rule->traits & RESTRICTED))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("This key is tied to one sandbox, and this reaches beyond it"));
    return check_no_gain(rule, attempt, error) &&
           (!(rule->traits & SNAPSHOT) || check_snapshot(host, rights, attempt, error));
}

gboolean croft_rights_force_isolation(const CroftRights *rights, const CroftAccessRequest *attempt)
{
    const Rule *rule = rights->isolated ? find_rule(attempt->method) : NULL;

    return rule != NULL && (rule->traits & MAKES);
}

static void add_unless_empty(GVariantDict *fields, const char *name, const char *text)
{
    if (text != NULL && text[0] != '\0')
        g_variant_dict_insert(fields, name, "s", text);
}

GVariant *croft_rights_describe(CroftHost *host, const CroftRights *rights, GError **error)
{
    g_autoptr(GVariant) owner =
        croft_database_get(host->records, error, "SELECT name AS owner FROM owners WHERE id = ?",
                           "x", rights->owner.id);

    if (owner == NULL)
        return NULL;

    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(owner);
    g_auto(GStrv) scopes = croft_scopes_list(rights->scopes);
    g_autofree char *expires_at =
        rights->expires_at != 0 ? croft_time_format(rights->expires_at) : NULL;
    const char *unless_key = rights->guest[0] != '\0' ? "sandbox" : "user";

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
