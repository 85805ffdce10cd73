/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The verbs for images that are there. Those that pull and build are in verb-build.c. */
#include "client/transfer.h"
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/progress.h"
#include "croft/verbs.h"

static gboolean yes;

static const GOptionEntry rm_flags[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Ask no question")},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("NAME"), "name"},     {N_("YOURS"), "own"},         {N_("KIND"), "kind"},
    {N_("USED"), "diskUsed"}, {N_("CREATED"), "createdAt"}, {NULL},
};

gboolean croft_verb_image_list(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) &&
           croft_cli_list(cli, &(CroftTarget){"GET", "images"}, "images", columns, error);
}

gboolean croft_verb_image_show(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error))
        return FALSE;

    g_autoptr(GVariant) image =
        croft_http_call(&(CroftTarget){"GET", "images", croft_cli_operand(cli, 0)}, NULL, error);
    if (image != NULL)
        croft_output_object(cli, "image", image);
    return image != NULL;
}

gboolean croft_verb_image_rm(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(rm_flags), 1, G_MAXUINT, error))
        return FALSE;

    g_auto(GStrv) names = croft_cli_operands_from(cli, 0);
    g_autofree char *all = g_strjoinv(", ", names);
    if (!yes && !croft_output_confirm_deletion(cli, all, error))
        return FALSE;
    for (char **name = names; *name != NULL; name++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(GVariant) answer =
            croft_http_call(&(CroftTarget){"DELETE", "images", *name}, NULL, &cause);

        if (answer != NULL)
            croft_output_done(cli, "deleted", "image", *name, _("Deleted"));
        else
            cli->status = croft_output_error(cli, cause);
    }
    return TRUE;
}

gboolean croft_verb_image_tag(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error) ||
        !croft_flags_add_text(&body, "name", croft_cli_operand(cli, 1), error))
        return FALSE;

    CroftTarget target = {"POST", "images", croft_cli_operand(cli, 0), "tag"};
    g_autoptr(GVariant) image = croft_http_call(&target, g_variant_dict_end(&body), error);
    if (image != NULL)
        croft_output_image(cli, image);
    return image != NULL;
}

gboolean croft_verb_image_import(CroftCli *cli, GError **error)
{
    g_autoptr(GString) query = g_string_new(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error) ||
        !croft_cli_check_archive(cli, croft_cli_operand(cli, 1), error))
        return FALSE;
    croft_query_add(query, "name", croft_cli_operand(cli, 0));

    CroftTarget target = {"POST", "images", NULL, "import", query};
    g_autoptr(CroftProgress) progress = croft_progress_start_long(cli, _("Importing"));
    g_autoptr(GVariant) image = croft_upload_file(&target, croft_cli_operand(cli, 1), error);
    g_clear_pointer(&progress, croft_progress_stop);
    if (image != NULL)
        croft_output_image(cli, image);
    return image != NULL;
}

gboolean croft_verb_image_clear_cache(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error))
        return FALSE;

    g_autoptr(GVariant) answer =
        croft_http_call(&(CroftTarget){"DELETE", "build-cache"}, NULL, error);
    if (answer != NULL && cli->json)
        croft_output_json("deleted", g_variant_new_parsed("{'buildCache': <true>}"));
    else if (answer != NULL)
        croft_output_line(_("Deleted the cache of your builds"));
    return answer != NULL;
}
