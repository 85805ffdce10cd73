/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croftctl: the administrator's command. */
#include <glib/gi18n.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "croftctl/names.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

typedef struct {
    const char *noun; /* the word in front, or NULL */
    const char *name;
    const char *operands;
    guint operands_min, operands_max;
    CroftctlVerbFunc run;
    const char *summary;
    const GOptionEntry *flags;
} Verb;

static const Verb verbs[] = {
    {NULL, "doctor", "", 0, 0, croftctl_doctor, N_("Check the host, and say how to fix it")},
    {NULL, "status", "", 0, 0, croftctl_status, N_("Sum up sandboxes, memory, disk and pools")},
    {NULL, "pool", "", 0, 0, croftctl_pool, N_("List the machines that are kept ready")},
    {NULL, "gc", "", 0, 0, croftctl_gc, N_("Remove what nothing refers to")},
    {NULL, "drain", "", 0, 0, croftctl_drain, N_("Save every sandbox, and start no more"),
     croftctl_drain_flags},
    {"owner", "add", "NAME [QUOTA...]", 1, 1, croftctl_owner_add,
     N_("Add an owner, who need not be a Unix user"), croftctl_quota_flags},
    {"owner", "list", "", 0, 0, croftctl_owner_list, N_("List the owners, with what they use")},
    {"owner", "quota", "OWNER [QUOTA...]", 1, 1, croftctl_owner_quota,
     N_("Show or set an owner's limits; each may be off or default"), croftctl_quota_flags},
    {"key", "create", "--owner OWNER", 0, 0, croftctl_key_create, N_("Make a key for an owner"),
     croftctl_key_create_flags},
    {"key", "list", "--owner OWNER", 0, 0, croftctl_key_list, N_("List an owner's keys"),
     croftctl_key_list_flags},
    {"key", "revoke", "KEY", 1, 1, croftctl_key_revoke, N_("End a key, and those made with it")},
    {"image", "build", "[NAME [RECIPE]]", 0, 2, croftctl_image_build,
     N_("Add an image from a recipe, or those that a new host needs"), croftctl_image_build_flags},
    {"image", "import", "NAME FILE", 2, 2, croftctl_image_import,
     N_("Add an image from an archive; - is standard input"), croftctl_image_import_flags},
    {"image", "list", "", 0, 0, croftctl_image_list, N_("List the images")},
    {"image", "rm", "IMAGE", 1, 1, croftctl_image_rm,
     N_("Remove an image; what was made from it is unharmed"), croftctl_image_rm_flags},
    {"cluster", "init", "", 0, 0, croftctl_cluster_init, N_("Make a cluster of this host"),
     croftctl_cluster_init_flags},
    {"cluster", "token", "", 0, 0, croftctl_cluster_token,
     N_("Make a token with which one host can join"), croftctl_cluster_token_flags},
    {"cluster", "join", "TOKEN", 1, G_MAXUINT, croftctl_cluster_join,
     N_("Add this host to a cluster; - is standard input"), croftctl_cluster_join_flags},
    {"cluster", "leave", "", 0, 0, croftctl_cluster_leave,
     N_("Take this host out; it keeps its sandboxes"), croftctl_cluster_leave_flags},
    {"host", "list", "", 0, 0, croftctl_host_list, N_("List the cluster's hosts")},
    {"host", "forget", "HOST", 1, 1, croftctl_host_forget,
     N_("Take out a host that is gone for good"), croftctl_host_forget_flags},
};

static gboolean version;

static const GOptionEntry shared_flags[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &croftctl_json_wanted, N_("Print JSON, even on a terminal")},
    {"version", 0, 0, G_OPTION_ARG_NONE, &version, N_("Print the version")},
    {NULL},
};

static char *format_usage(const Verb *verb)
{
    return g_strstrip(
        g_strjoin(" ", verb->noun != NULL ? verb->noun : "", verb->name, verb->operands, NULL));
}

static char *list_verbs(void)
{
    GString *text = g_string_new(_("Commands:"));

    for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++) {
        g_autofree char *usage = format_usage(&verbs[i]);
        g_string_append_printf(text, "\n  %-28s %s", usage, _(verbs[i].summary));
    }
    return g_string_free(text, FALSE);
}

/* By the first words that are not flags: a verb's own flags come after it. */
static const Verb *find_verb(char **words)
{
    const char *first = NULL, *second = NULL;

    for (; *words != NULL && second == NULL; words++) {
        if (**words != '-')
            *(first == NULL ? &first : &second) = *words;
    }
    for (const Verb *verb = verbs; verb < verbs + G_N_ELEMENTS(verbs); verb++) {
        if (verb->noun != NULL
                ? g_strcmp0(verb->noun, first) == 0 && g_strcmp0(verb->name, second) == 0
                : g_strcmp0(verb->name, first) == 0)
            return verb;
    }
    return NULL;
}

static int run_verb(const Verb *verb, char **words, GError **error)
{
    if (verb != NULL) {
        char **operands = words + (verb->noun != NULL ? 2 : 1);
        guint count = g_strv_length(operands);

        if (count >= verb->operands_min && count <= verb->operands_max)
            return verb->run(operands, error);

        g_autofree char *usage = format_usage(verb);
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Usage: croftctl %s"), usage);
    }

    g_autofree char *line = g_strjoinv(" ", words);
    g_autofree char *quoted = croft_quote(line);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is not a command: \"croftctl --help\" lists them"), quoted);
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(GStrv) words = NULL;
    const GOptionEntry options[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &words, NULL, N_("COMMAND")},
        {NULL},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GError) misuse = NULL;
    g_autofree char *summary = list_verbs();
    const Verb *verb = find_verb(argv + (argc > 0));

    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, shared_flags, GETTEXT_PACKAGE);
    g_option_context_add_main_entries(context, options, GETTEXT_PACKAGE);
    if (verb != NULL && verb->flags != NULL)
        g_option_context_add_main_entries(context, verb->flags, GETTEXT_PACKAGE);
    if (!g_option_context_parse(context, &argc, &argv, &misuse))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s", misuse->message);
    if (version) {
        g_print("croftctl %s\n", PACKAGE_VERSION);
        return EXIT_SUCCESS;
    }
    if (words == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A command is missing: \"croftctl --help\" lists them"));
    if (g_str_equal(words[0], "help")) {
        g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);
        g_print("%s", help);
        return EXIT_SUCCESS;
    }
    return run_verb(verb, words, error);
}

/* The verbs after @noun or, if that is NULL, the first words of all. */
static void offer_verbs(const CroftCompletion *completion, const char *noun)
{
    for (const Verb *verb = verbs; verb < verbs + G_N_ELEMENTS(verbs); verb++) {
        if (g_strcmp0(verb->noun, noun) == 0)
            croft_completion_offer(completion, verb->name, _(verb->summary));
        else if (noun == NULL && (verb == verbs || g_strcmp0(verb->noun, verb[-1].noun) != 0))
            croft_completion_offer(completion, verb->noun, NULL);
    }
}

static void complete(char **typed)
{
    CroftCompletion completion = {croftctl_names_offer, typed};
    g_autoptr(GPtrArray) named = g_ptr_array_new_null_terminated(2, NULL, TRUE);
    const Verb *verb = NULL;

    croft_completion_begin();
    for (; verb == NULL && completion.words[1] != NULL; completion.words++) {
        if (completion.words[0][0] != '-') {
            g_ptr_array_add(named, completion.words[0]);
            verb = find_verb((char **)named->pdata);
        }
    }

    const GOptionEntry *groups[] = {shared_flags, verb != NULL ? verb->flags : NULL, NULL};
    if (verb != NULL || completion.words[0][0] == '-')
        croft_completion_offer_arguments(&completion, verb != NULL ? verb->operands : "", groups);
    else if (named->len <= 1)
        offer_verbs(&completion, named->len > 0 ? named->pdata[0] : NULL);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    setlocale(LC_ALL, "");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);
    croft_error_register();
    if (argc > 2 && g_str_equal(argv[1], CROFT_COMPLETION_FLAG)) {
        complete(argv + 2);
        return EXIT_SUCCESS;
    }

    int status = run(argc, argv, &error);
    if (error == NULL && (fflush(stdout) != 0 || ferror(stdout)))
        croft_fail_errno(&error, _("Cannot write the result"));
    if (error == NULL)
        return status;
    croftctl_print_error(error);
    return croft_error_info(error)->exit_status;
}
