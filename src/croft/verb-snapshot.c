/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <unistd.h>

#include "client/local.h"
#include "client/transfer.h"
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/progress.h"
#include "croft/verbs.h"

/* An archive may hold anything that was in the sandbox's memory. */
#define ARCHIVE_MODE 0600

static char **labels, *new_name;
static gboolean with_memory, yes;

static const GOptionEntry save_flags[] = {
    {"memory", 0, 0, G_OPTION_ARG_NONE, &with_memory, N_("Save the memory and processes too")},
    {"label", 'l', 0, G_OPTION_ARG_FILENAME_ARRAY, &labels, N_("Add a label"), "K=V"},
    {NULL},
};

static const GOptionEntry list_flags[] = {
    {"label", 'l', 0, G_OPTION_ARG_FILENAME_ARRAY, &labels, N_("Only those with this label"),
     "K=V"},
    {NULL},
};

static const GOptionEntry rm_flags[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Ask no question")},
    {NULL},
};

static const GOptionEntry name_flags[] = {
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &new_name, N_("Give it another name"), "NAME"},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("NAME"), "name"},        {N_("SIZE"), "size"},
    {N_("MEMORY"), "hasMemory"}, {N_("SHARED"), "shared"},
    {N_("USED"), "diskUsed"},    {N_("CREATED"), "createdAt"},
    {N_("BY"), "madeBy"},        {N_("UNREACHABLE"), "unreachable", TRUE},
    {N_("LABELS"), "labels"},    {NULL},
};

/* Takes @snapshot, which is NULL if it could not be made. */
static gboolean print_new(const CroftCli *cli, GVariant *snapshot)
{
    if (snapshot == NULL)
        return FALSE;
    if (cli->json)
        croft_output_json("snapshot", snapshot);
    else if (croft_output_flag(snapshot, "memoryDropped"))
        croft_output_line(_("Saved the snapshot %s, without its memory, which another host made"),
                          croft_output_text(snapshot, "name"));
    else
        croft_output_line(_("Saved the snapshot %s"), croft_output_text(snapshot, "name"));
    g_variant_unref(snapshot);
    return TRUE;
}

/* Reports success for the snapshot that the first operand names. */
static void print_done(const CroftCli *cli, const char *type, const char *done)
{
    croft_output_done(cli, type, "snapshot", croft_cli_operand(cli, 0), done);
}

static GVariant *call(const CroftCli *cli, const char *method, const char *rest, GError **error)
{
    return croft_http_call(&(CroftTarget){method, "snapshots", croft_cli_operand(cli, 0), rest},
                           NULL, error);
}

gboolean croft_verb_snapshot_save(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(save_flags), 2, 2, error) ||
        !croft_flags_add_text(&body, "name", croft_cli_operand(cli, 1), error) ||
        !croft_flags_add_labels(&body, "labels", labels, error))
        return FALSE;
    croft_flags_add_switch(&body, "memory", with_memory);

    CroftTarget target = {"POST", "sandboxes", croft_cli_operand(cli, 0), "snapshots"};
    return print_new(cli,
                     croft_cli_call(cli, _("Saving"), &target, g_variant_dict_end(&body), error));
}

gboolean croft_verb_snapshot_list(CroftCli *cli, GError **error)
{
    g_autoptr(GString) query = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(list_flags), 0, 0, error) ||
        (query = croft_flags_labels_query(labels, error)) == NULL)
        return FALSE;

    return croft_cli_list(cli, &(CroftTarget){"GET", "snapshots", .query = query}, "snapshots",
                          columns, error);
}

gboolean croft_verb_snapshot_rm(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(rm_flags), 1, 1, error) ||
        (!yes && !croft_output_confirm_deletion(cli, croft_cli_operand(cli, 0), error)))
        return FALSE;

    g_autoptr(GVariant) answer = call(cli, "DELETE", NULL, error);
    if (answer != NULL)
        print_done(cli, "deleted", _("Deleted"));
    return answer != NULL;
}

gboolean croft_verb_snapshot_export(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error))
        return FALSE;

    const char *path = croft_cli_operand(cli, 1);
    if (croft_local_is_stdout(path) && isatty(STDOUT_FILENO))
        return croft_cli_fail_usage(cli, error, _("An archive is not for a terminal"));

    CroftTarget target = {"GET", "snapshots", croft_cli_operand(cli, 0), "export"};
    g_autoptr(CroftProgress) progress = croft_progress_start(cli, _("Exporting"));
    if (!croft_download_file(&target, path, ARCHIVE_MODE, error))
        return FALSE;
    g_clear_pointer(&progress, croft_progress_stop);
    if (!croft_local_is_stdout(path))
        print_done(cli, "exported", _("Exported"));
    return TRUE;
}

gboolean croft_verb_snapshot_import(CroftCli *cli, GError **error)
{
    g_autoptr(GString) query = g_string_new(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(name_flags), 1, 2, error))
        return FALSE;
    croft_query_add(query, "name", new_name != NULL ? new_name : croft_cli_operand(cli, 1));

    CroftTarget target = {"POST", "snapshots", NULL, "import", query};
    g_autoptr(CroftProgress) progress = croft_progress_start(cli, _("Importing"));
    GVariant *snapshot = croft_upload_file(&target, croft_cli_operand(cli, 0), error);
    g_clear_pointer(&progress, croft_progress_stop);
    return print_new(cli, snapshot);
}

gboolean croft_verb_snapshot_share(CroftCli *cli, GError **error)
{
    g_autoptr(GVariant) share = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error) ||
        (share = call(cli, "POST", "share", error)) == NULL)
        return FALSE;
    if (cli->json) {
        croft_output_json("share", share);
    } else {
        croft_output_line("%s", croft_output_text(share, "warning"));
        croft_output_line(_("Another owner gets a copy with: croft snapshot accept %s"),
                          croft_output_text(share, "code"));
    }
    return TRUE;
}

gboolean croft_verb_snapshot_unshare(CroftCli *cli, GError **error)
{
    g_autoptr(GVariant) answer = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error) ||
        (answer = call(cli, "DELETE", "share", error)) == NULL)
        return FALSE;
    print_done(cli, "unshared", _("No longer sharing"));
    return TRUE;
}

gboolean croft_verb_snapshot_accept(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);
    CroftTarget target = {"POST", "snapshots", NULL, "accept"};

    return croft_cli_parse(cli, CROFT_FLAGS(name_flags), 1, 2, error) &&
           croft_flags_add_text(&body, "code", croft_cli_operand(cli, 0), error) &&
           croft_flags_add_text(&body, "name",
                                new_name != NULL ? new_name : croft_cli_operand(cli, 1), error) &&
           print_new(cli,
                     croft_cli_call(cli, _("Copying"), &target, g_variant_dict_end(&body), error));
}
