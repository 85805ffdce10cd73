/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The verbs of "croft image" that start, follow and cancel pulls and builds. */
#include <unistd.h>

#include "client/context.h"
#include "client/transfer.h"
#include "common/json.h"
#include "croft/builds.h"
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/verbs.h"

#define TEXT G_OPTION_ARG_FILENAME
#define TEXTS G_OPTION_ARG_FILENAME_ARRAY

static char *egress, **allowed, *timeout, *disk, *dockerfile, *stage, **build_args;
static gboolean detach, no_cache, follow;

static const GOptionEntry shared_flags[] = {
    {"detach", 'd', 0, G_OPTION_ARG_NONE, &detach, N_("Leave it running, and print its id")},
    {"egress", 0, 0, TEXT, &egress, N_("Whether it reaches the internet"), "open|none"},
    {"allow", 0, 0, TEXTS, &allowed, N_("Let it reach only this; may be repeated"), "DOMAIN|CIDR"},
    {"timeout", 0, 0, TEXT, &timeout, N_("Let it fail after this long"), "TIME"},
    {NULL},
};

static const GOptionEntry pull_flags[] = {
    {"disk", 0, 0, TEXT, &disk, N_("Disk, such as 20G"), "BYTES"},
    {NULL},
};

static const GOptionEntry build_flags[] = {
    {"file", 'f', 0, TEXT, &dockerfile, N_("The Dockerfile, or - for stdin"), "FILE"},
    {"build-arg", 0, 0, TEXTS, &build_args, N_("Set an ARG, or pass on your variable"), "K[=V]"},
    {"target", 0, 0, TEXT, &stage, N_("Build this stage"), "STAGE"},
    {"no-cache", 0, 0, G_OPTION_ARG_NONE, &no_cache, N_("Run every step")},
    {NULL},
};

static const GOptionEntry logs_flags[] = {
    {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow, N_("Go on until the build ends")},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("ID"), "id"},       {N_("NAME"), "name"},         {N_("KIND"), "kind"},
    {N_("STATE"), "state"}, {N_("CREATED"), "createdAt"}, {NULL},
};

static gboolean add_shared(const CroftCli *cli, GVariantDict *fields, GError **error)
{
    return croft_flags_add_egress(cli, fields, egress, allowed, error) &&
           croft_flags_add_duration(fields, "timeoutSeconds", timeout, G_TIME_SPAN_SECOND, error);
}

static void print_build(const CroftCli *cli, GVariant *build)
{
    if (cli->json)
        croft_output_json("build", build);
    else
        croft_output_line(_("The build %s of %s is %s"), croft_output_text(build, "id"),
                          croft_output_text(build, "name"), croft_output_text(build, "state"));
}

/* Takes @progress. @build is NULL if it could not be started. */
static gboolean finish(const CroftCli *cli, GVariant *build, CroftProgress *progress,
                       GError **error)
{
    g_autoptr(GVariant) image =
        detach ? NULL : croft_build_wait(cli, build, CROFT_BUILD_LOG_TO_STDERR, progress, error);

    g_clear_pointer(&progress, croft_progress_stop);
    if (detach && build != NULL)
        print_build(cli, build);
    else if (image != NULL)
        croft_output_image(cli, image);
    return (detach ? build : image) != NULL;
}

gboolean croft_verb_image_pull(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(shared_flags, pull_flags), 1, 2, error) ||
        !croft_flags_add_text(&body, "reference", croft_cli_operand(cli, 0), error) ||
        !croft_flags_add_text(&body, "name", croft_cli_operand(cli, 1), error) ||
        !croft_flags_add_text(&body, "disk", disk, error) || !add_shared(cli, &body, error))
        return FALSE;

    CroftProgress *progress = croft_progress_start_long(cli, _("Pulling"));
    if (!detach)
        croft_build_catch_interrupt();

    g_autoptr(GVariant) build = croft_http_call(&(CroftTarget){"POST", "images", NULL, "pull"},
                                                g_variant_dict_end(&body), error);
    return finish(cli, build, progress, error);
}

/* As in Docker, the last value counts, and a variable that is not set leaves the ARG's default. */
static gboolean add_build_args(const CroftCli *cli, GVariantDict *fields, GError **error)
{
    g_autoptr(GHashTable) pairs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) text = g_string_new(NULL);
    GHashTableIter iter;
    gpointer pair;

    for (char **given = build_args; given != NULL && *given != NULL; given++) {
        const char *equals = strchrnul(*given, '=');
        g_autofree char *name = g_strndup(*given, equals - *given);
        const char *value = *equals == '=' ? equals + 1 : g_getenv(name);

        if (*name == '\0')
            return croft_cli_fail_usage(cli, error, _("A --build-arg has no name"));
        if (value != NULL)
            g_hash_table_insert(pairs, g_strdup(name), g_strconcat(name, "=", value, NULL));
    }
    for (g_hash_table_iter_init(&iter, pairs); g_hash_table_iter_next(&iter, NULL, &pair);)
        croft_flags_append_pair(text, pair);
    if (!g_utf8_validate(text->str, -1, NULL))
        return croft_cli_fail_usage(cli, error, _("A --build-arg is not UTF-8 text"));
    return text->len == 0 || croft_flags_add_text(fields, "buildArgs", text->str, error);
}

/* The body is the context, so the fields go in the query. A list has commas between its items. */
static GString *as_query(GVariantDict *fields)
{
    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_dict_end(fields));
    GString *query = g_string_new(NULL);
    GVariantIter iter;
    const char *name;
    GVariant *value;

    for (g_variant_iter_init(&iter, all); g_variant_iter_loop(&iter, "{&sv}", &name, &value);) {
        g_auto(GStrv) items = g_variant_is_of_type(value, G_VARIANT_TYPE_STRING_ARRAY)
                                  ? g_variant_dup_strv(value, NULL)
                                  : NULL;
        g_autofree char *text = items != NULL ? g_strjoinv(",", items)
                                : g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)
                                    ? g_variant_dup_string(value, NULL)
                                    : croft_json_format(value);

        croft_query_add(query, name, text);
    }
    return query;
}

/* Without @context, it is on standard input. */
static GVariant *start_build(const GString *query, const CroftContext *context, GError **error)
{
    g_autoptr(CroftHttp) http = croft_http_begin(
        &(CroftTarget){"POST", "images", NULL, "build", query}, CROFT_HTTP_CHUNKED, NULL, error);

    if (http == NULL || !(context != NULL ? croft_context_send(context, http, error)
                                          : croft_upload_fd(http, STDIN_FILENO, "stdin", error)))
        return NULL;
    if (!detach)
        croft_build_catch_interrupt();
    return croft_http_finish(http, error) ? croft_http_read_json(http, error) : NULL;
}

gboolean croft_verb_image_build(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(CroftContext) context = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(build_flags, shared_flags, croft_flags_size), 1, 2,
                         error))
        return FALSE;

    const char *name = croft_cli_operand(cli, 0);
    const char *folder = cli->operands->len > 1 ? croft_cli_operand(cli, 1) : ".";
    gboolean is_stdin = g_str_equal(folder, "-");
    if (*name == '.' || *name == '/')
        return croft_cli_fail_usage(cli, error, _("The image's name comes before the folder"));
    if (is_stdin && g_strcmp0(dockerfile, "-") == 0)
        return croft_cli_fail_usage(cli, error,
                                    _("The context and the Dockerfile cannot both be on stdin"));
    croft_flags_add_switch(&fields, "noCache", no_cache);
    if (!croft_cli_check_archive(cli, folder, error) ||
        !croft_flags_add_text(&fields, "name", name, error) ||
        !croft_flags_add_text(&fields, "file", is_stdin ? dockerfile : CROFT_CONTEXT_DOCKERFILE,
                              error) ||
        !croft_flags_add_text(&fields, "target", stage, error) ||
        !add_build_args(cli, &fields, error) || !add_shared(cli, &fields, error) ||
        !croft_flags_add_size(&fields, error) ||
        (!is_stdin && (context = croft_context_open(folder, dockerfile, error)) == NULL))
        return FALSE;

    g_autoptr(GString) query = as_query(&fields);
    CroftProgress *progress = croft_progress_start_long(cli, _("Building"));
    g_autoptr(GVariant) build = start_build(query, context, error);
    return finish(cli, build, progress, error);
}

gboolean croft_verb_image_builds(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) &&
           croft_cli_list(cli, &(CroftTarget){"GET", "builds"}, "builds", columns, error);
}

static GVariant *follow_log(const CroftCli *cli, const char *id, GError **error)
{
    g_autoptr(GVariant) build = croft_http_call(&(CroftTarget){"GET", "builds", id}, NULL, error);
    g_autoptr(CroftProgress) progress = croft_progress_start(cli, _("Building"));

    return build != NULL
               ? croft_build_follow(cli, build, CROFT_BUILD_LOG_TO_STDOUT, progress, error)
               : NULL;
}

gboolean croft_verb_image_logs(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(logs_flags), 1, 1, error))
        return FALSE;

    const char *id = croft_cli_operand(cli, 0);
    g_autoptr(GVariant) build =
        follow ? follow_log(cli, id, error) : croft_build_print_log(cli, id, error);
    if (build == NULL)
        return FALSE;
    print_build(cli, build);
    return !follow || croft_build_check_outcome(build, !cli->json, error);
}

gboolean croft_verb_image_cancel(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error))
        return FALSE;

    CroftTarget target = {"POST", "builds", croft_cli_operand(cli, 0), "cancel"};
    g_autoptr(GVariant) build = croft_cli_call(cli, _("Cancelling"), &target, NULL, error);
    if (build != NULL)
        print_build(cli, build);
    return build != NULL;
}
