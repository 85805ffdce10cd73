/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/reach.h"

#include <glib/gi18n.h>

#include "machine/cluster/snapshots.h"
#include "machine/records/pairs.h"
#include "machine/records/snapshots.h"

#define UNIX_USER "user"

void croft_reach_limit(CroftRights *rights)
{
    const char *unless_key = rights->guest[0] != '\0' ? rights->guest : UNIX_USER;

    if (rights->owner.sandbox[0] != '\0')
        return;
    g_strlcpy(rights->owner.maker, rights->key[0] != '\0' ? rights->key : unless_key,
              sizeof rights->owner.maker);
    rights->owner.is_root = FALSE;
    /*
     * Sandboxes are isolated, or they would get the owner's variables and network. A key for MCP
     * alone has its own setting.
     */
    rights->isolated |= !rights->only_mcp;
}

gboolean croft_reach_add(CroftHost *host, const CroftOwner *owner, const char *id, GError **error)
{
    return owner->maker[0] == '\0' || croft_pairs_add_maker(host, id, owner->maker, error);
}

static gboolean fail_missing(const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);

    return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("This client has made nothing named %s. It reaches only what it made, "
                        "unless the user allows more with --all-sandboxes"),
                      quoted);
}

static gboolean check_sandbox(CroftHost *host, const CroftOwner *owner, const char *name,
                              GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(host, owner, name, NULL);

    return (sandbox != NULL && croft_pairs_have_maker(host, sandbox->id, owner->maker)) ||
           fail_missing(name, error);
}

static gboolean check_snapshot(CroftHost *host, const CroftOwner *owner, const char *name,
                               GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_locate(host, owner->id, name, NULL);

    return (snapshot != NULL && croft_pairs_have_maker(host, snapshot->id, owner->maker)) ||
           fail_missing(name, error);
}

/* The calls that the tools make. Any other might name something that is not checked here. */
static gboolean is_for_tools(const CroftAccessRequest *attempt)
{
    g_autoptr(GVariant) labels = g_variant_lookup_value(attempt->options, "fromLabels", NULL);

    return croft_method_has_trait(attempt->method, CROFT_TRAIT_MCP) && labels == NULL;
}

gboolean croft_reach_check(CroftHost *host, const CroftRights *rights,
                           const CroftAccessRequest *attempt, GError **error)
{
    const CroftOwner *owner = &rights->owner;
    const char *snapshot = g_str_equal(attempt->method, "DeleteSnapshot") ? attempt->name : NULL;

    if (owner->maker[0] == '\0')
        return TRUE;
    if (!is_for_tools(attempt))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN, _("An MCP client may not call %s so"),
                          attempt->method);
    if (attempt->sandbox != NULL &&
        !croft_pairs_have_maker(host, attempt->sandbox->id, owner->maker))
        return fail_missing(attempt->sandbox->id, error);
    if (g_str_equal(attempt->method, "GetSandbox"))
        return check_sandbox(host, owner, attempt->name, error);
    if (snapshot == NULL)
        g_variant_lookup(attempt->options,
                         g_str_equal(attempt->method, "Rollback") ? "snapshot" : "fromSnapshot",
                         "&s", &snapshot);
    return snapshot == NULL || check_snapshot(host, owner, snapshot, error);
}
