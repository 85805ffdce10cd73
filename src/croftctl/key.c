/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <stdlib.h>

#include "common/quantity.h"
#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

static char *owner, *name, **scopes, *sandbox, *expires;
static gboolean isolated, for_mcp, all_sandboxes;

const GOptionEntry croftctl_key_create_flags[] = {
    {"owner", 0, 0, G_OPTION_ARG_STRING, &owner, N_("Whose key it is"), "OWNER"},
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &name, N_("A note of what it is for"), "TEXT"},
    {"scope", 0, 0, G_OPTION_ARG_STRING_ARRAY, &scopes, N_("What it may do; all unless given"),
     "SCOPE"},
    {"sandbox", 0, 0, G_OPTION_ARG_STRING, &sandbox, N_("Let it reach only this sandbox"),
     "SANDBOX"},
    {"expires", 0, 0, G_OPTION_ARG_STRING, &expires, N_("End it after this long"), "TIME"},
    {"isolated", 0, 0, G_OPTION_ARG_NONE, &isolated, N_("Isolate the sandboxes that it makes")},
    {"mcp", 0, 0, G_OPTION_ARG_NONE, &for_mcp, N_("Make it good only at /mcp")},
    {"all-sandboxes", 0, 0, G_OPTION_ARG_NONE, &all_sandboxes,
     N_("At /mcp, let it reach more than it made")},
    {NULL},
};

const GOptionEntry croftctl_key_list_flags[] = {
    {"owner", 0, 0, G_OPTION_ARG_STRING, &owner, N_("Whose keys"), "OWNER"},
    {NULL},
};

static gboolean add_text(GVariantDict *options, const char *field, const char *text, GError **error)
{
    if (text != NULL && !g_utf8_validate(text, -1, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The %s is not UTF-8 text"), field);
    if (text != NULL)
        g_variant_dict_insert(options, field, "s", text);
    return TRUE;
}

static GVariant *call(const char *method, GVariantDict *options, const char *type, GError **error)
{
    if (owner == NULL) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("Give --owner: \"croftctl owner list\" shows them"));
        return NULL;
    }
    g_variant_dict_insert(options, "owner", "s", owner);
    return croftctl_call_machined_with(
        "Manager", method, g_variant_new("(@a{sv})", g_variant_dict_end(options)), type, error);
}

int croftctl_key_create(char **operands, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    GTimeSpan lifetime;

    if (!add_text(&options, "name", name, error) ||
        !add_text(&options, "sandbox", sandbox, error) ||
        !add_text(&options, "expiresInSeconds", expires, error))
        return EXIT_FAILURE;
    /* To croft-machined, 0 is never. */
    if (expires != NULL && croft_duration_parse(expires, &lifetime, NULL) && lifetime == 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("--expires takes a time longer than 0"));
    if (for_mcp)
        g_variant_dict_insert(&options, "audience", "s", "mcp");
    if (all_sandboxes)
        g_variant_dict_insert(&options, "allSandboxes", "b", TRUE);
    if (isolated || (for_mcp && !all_sandboxes))
        g_variant_dict_insert(&options, "isolated", "b", TRUE);
    if (scopes != NULL) {
        /* With a comma at the end, an empty scope is refused and not taken for all of them. */
        g_autofree char *joined = g_strjoinv(",", scopes);
        g_auto(GStrv) each = g_strsplit(*joined != '\0' ? joined : ",", ",", -1);

        g_variant_dict_insert(&options, "scopes", "^as", each);
    }

    g_autoptr(GVariant) key = call("CreateKey", &options, "a{sv}", error);
    if (key == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json()) {
        croftctl_print_object("key", key);
        return EXIT_SUCCESS;
    }

    g_autofree char *id = croftctl_format_field(key, "id", CROFTCTL_TEXT);
    g_autofree char *text = croftctl_format_field(key, "key", CROFTCTL_TEXT);
    g_print(_("The key %s is shown only this once:\n%s\n"), id, text);
    return EXIT_SUCCESS;
}

int croftctl_key_list(char **operands, GError **error)
{
    static const CroftctlColumn columns[] = {
        {N_("ID"), "id"},
        {N_("NAME"), "name"},
        {N_("CREATED"), "createdAt"},
        {N_("EXPIRES"), "expiresAt"},
        {N_("LAST USED"), "lastUsedAt"},
        {NULL},
    };
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(GVariant) keys = call("ListKeys", &options, "aa{sv}", error);

    if (keys == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json())
        croftctl_print_list("keys", keys);
    else
        croftctl_print_table(columns, keys);
    return EXIT_SUCCESS;
}

int croftctl_key_revoke(char **operands, GError **error)
{
    g_autofree char *id = g_utf8_make_valid(operands[0], -1);
    g_autoptr(GVariant) reply = croftctl_call_machined_with(
        "Manager", "RevokeKey", g_variant_new("(sa{sv})", id, NULL), "", error);

    if (reply == NULL)
        return EXIT_FAILURE;

    g_autoptr(GVariant) done = g_variant_ref_sink(g_variant_new_parsed("{'id': <%s>}", id));
    if (croftctl_prints_json())
        croftctl_print_object("revoked", done);
    else
        g_print(_("Revoked %s\n"), id);
    return EXIT_SUCCESS;
}
