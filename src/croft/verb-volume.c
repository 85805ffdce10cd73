/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static char *size;
static gboolean read_only, yes;

static const GOptionEntry create_flags[] = {
    {"size", 0, 0, G_OPTION_ARG_FILENAME, &size, N_("The most that it holds; 10G unless given"),
     "BYTES"},
    {NULL},
};

static const GOptionEntry attach_flags[] = {
    {"read-only", 0, 0, G_OPTION_ARG_NONE, &read_only, N_("Let it change nothing, even as root")},
    {NULL},
};

static const GOptionEntry rm_flags[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Ask no question")},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("NAME"), "name"},
    {N_("SIZE"), "size"},
    {N_("CREATED"), "createdAt"},
    {N_("UNREACHABLE"), "unreachable", TRUE},
    {NULL},
};

gboolean croft_verb_volume_create(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(create_flags), 1, 1, error) ||
        !croft_flags_add_text(&body, "name", croft_cli_operand(cli, 0), error) ||
        !croft_flags_add_text(&body, "size", size, error))
        return FALSE;

    g_autoptr(GVariant) volume =
        croft_http_call(&(CroftTarget){"POST", "volumes"}, g_variant_dict_end(&body), error);
    if (volume == NULL)
        return FALSE;
    if (cli->json)
        croft_output_json("volume", volume);
    else
        croft_output_line(_("Made. Give it to a sandbox with: croft new --volume %s:/data"),
                          croft_cli_operand(cli, 0));
    return TRUE;
}

gboolean croft_verb_volume_list(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) &&
           croft_cli_list(cli, &(CroftTarget){"GET", "volumes"}, "volumes", columns, error);
}

static gboolean call_and_show(CroftCli *cli, const char *method, GVariant *body, GError **error)
{
    g_autoptr(GVariant) volume =
        croft_http_call(&(CroftTarget){method, "volumes", croft_cli_operand(cli, 0)}, body, error);

    if (volume != NULL)
        croft_output_object(cli, "volume", volume);
    return volume != NULL;
}

gboolean croft_verb_volume_show(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error) &&
           call_and_show(cli, "GET", NULL, error);
}

gboolean croft_verb_volume_resize(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error) &&
           croft_flags_add_text(&body, "size", croft_cli_operand(cli, 1), error) &&
           call_and_show(cli, "PATCH", g_variant_dict_end(&body), error);
}

gboolean croft_verb_volume_rm(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(rm_flags), 1, 1, error) ||
        (!yes && !croft_output_confirm_deletion(cli, croft_cli_operand(cli, 0), error)))
        return FALSE;

    const char *name = croft_cli_operand(cli, 0);
    g_autoptr(GVariant) answer =
        croft_http_call(&(CroftTarget){"DELETE", "volumes", name}, NULL, error);
    if (answer != NULL)
        croft_output_done(cli, "deleted", "volume", name, _("Deleted"));
    return answer != NULL;
}

static gboolean change_sandbox(CroftCli *cli, const char *method, GVariant *body, const char *done,
                               GError **error)
{
    g_autofree char *name = g_uri_escape_string(croft_cli_operand(cli, 0), NULL, FALSE);
    g_autofree char *rest = g_strconcat("volumes/", name, NULL);
    g_autoptr(GVariant) sandbox = croft_http_call(
        &(CroftTarget){method, "sandboxes", croft_cli_operand(cli, 1), rest}, body, error);

    if (sandbox != NULL && cli->json)
        croft_output_json("sandbox", sandbox);
    else if (sandbox != NULL)
        croft_output_line("%s %s", done, croft_cli_operand(cli, 0));
    return sandbox != NULL;
}

gboolean croft_verb_volume_attach(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(attach_flags), 3, 3, error) ||
        !croft_flags_add_text(&body, "path", croft_cli_operand(cli, 2), error))
        return FALSE;
    croft_flags_add_switch(&body, "readOnly", read_only);
    return change_sandbox(cli, "PUT", g_variant_dict_end(&body), _("Attached"), error);
}

gboolean croft_verb_volume_detach(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error) &&
           change_sandbox(cli, "DELETE", NULL, _("Detached"), error);
}
