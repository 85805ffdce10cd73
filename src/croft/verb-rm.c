/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static char **labels;
static gboolean yes, dry_run;

static const GOptionEntry flags[] = {
    {"label", 'l', 0, G_OPTION_ARG_FILENAME_ARRAY, &labels, N_("All those with this label"), "K=V"},
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Ask no question")},
    {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, N_("Only say what would be deleted")},
    {NULL},
};

/* After a failure the others are still deleted. The first failure decides the exit status. */
static void note_failure(CroftCli *cli, GError *error)
{
    int status = croft_output_error(cli, error);

    if (cli->status == 0)
        cli->status = status;
}

static gboolean have_same_id(gconstpointer a, gconstpointer b)
{
    return g_str_equal(croft_output_text((GVariant *)a, "id"),
                       croft_output_text((GVariant *)b, "id"));
}

static void find_by_names(CroftCli *cli, GPtrArray *chosen)
{
    for (guint i = 0; i < cli->operands->len; i++) {
        CroftTarget target = {"GET", "sandboxes", croft_cli_operand(cli, i)};
        g_autoptr(GError) error = NULL;
        g_autoptr(GVariant) sandbox = croft_http_call(&target, NULL, &error);

        if (sandbox == NULL)
            note_failure(cli, error);
        else if (!g_ptr_array_find_with_equal_func(chosen, sandbox, have_same_id, NULL))
            g_ptr_array_add(chosen, g_steal_pointer(&sandbox));
    }
}

static gboolean find_by_labels(GPtrArray *chosen, GError **error)
{
    g_autoptr(GString) query = croft_flags_labels_query(labels, error);
    CroftTarget target = {"GET", "sandboxes", .query = query};
    g_autoptr(GVariant) answer =
        query != NULL ? croft_http_list(&target, "sandboxes", error) : NULL;
    g_autoptr(GVariantIter) sandboxes = NULL;
    GVariant *sandbox;

    if (answer == NULL)
        return FALSE;
    if (g_variant_lookup(answer, "sandboxes", "av", &sandboxes)) {
        while (g_variant_iter_next(sandboxes, "v", &sandbox))
            g_ptr_array_add(chosen, sandbox);
    }
    return TRUE;
}

static gboolean confirm(const CroftCli *cli, GPtrArray *chosen, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    if (yes || dry_run || chosen->len == 0)
        return TRUE;
    for (guint i = 0; i < chosen->len; i++)
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "",
                               croft_output_text(chosen->pdata[i], "name"));
    return croft_output_confirm_deletion(cli, names->str, error);
}

static gboolean delete_one(CroftCli *cli, GVariant *sandbox)
{
    CroftTarget target = {"DELETE", "sandboxes", croft_output_text(sandbox, "id")};
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) answer = croft_cli_call(cli, _("Deleting"), &target, NULL, &error);

    if (answer == NULL)
        note_failure(cli, error);
    return answer != NULL;
}

gboolean croft_verb_rm(CroftCli *cli, GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    g_auto(GVariantBuilder) deleted = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{ss}"));

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 0, G_MAXUINT, error))
        return FALSE;
    if ((labels != NULL) == (cli->operands->len > 0))
        return croft_cli_fail_usage(cli, error, _("Give either sandboxes or labels"));
    find_by_names(cli, chosen);
    if (cli->status != 0 && chosen->len == 0)
        return TRUE;
    if ((labels != NULL && !find_by_labels(chosen, error)) || !confirm(cli, chosen, error))
        return FALSE;

    for (guint i = 0; i < chosen->len; i++) {
        const char *name = croft_output_text(chosen->pdata[i], "name");

        if (!dry_run && !delete_one(cli, chosen->pdata[i]))
            continue;
        g_variant_builder_add_parsed(&deleted, "{'id': %s, 'name': %s}",
                                     croft_output_text(chosen->pdata[i], "id"), name);
        if (!cli->json)
            croft_output_line(dry_run ? _("Would delete %s") : _("Deleted %s"), name);
    }
    if (cli->json)
        croft_output_json("deleted",
                          g_variant_new_parsed("{'sandboxes': %v, 'dryRun': <%b>}",
                                               g_variant_builder_end(&deleted), dry_run));
    else if (chosen->len == 0)
        croft_output_line(_("No sandbox has those labels."));
    return TRUE;
}
