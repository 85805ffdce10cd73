/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A prompt is a detached command with a tag, so only the sandbox has a record of it. */
#include <unistd.h>

#include "client/attach.h"
#include "client/input.h"
#include "common/names.h"
#include "croft/agents/scripts.h"
#include "croft/command.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/prompt-login.h"
#include "croft/prompt-output.h"
#include "croft/verbs.h"

#define TAG "prompt:"
/* It is one argument, of which Linux allows 128 KiB. */
#define TEXT_BYTES_MAX (120 << 10)
#define CANCEL_STEP_US (G_USEC_PER_SEC / 10)
#define CANCEL_STEPS 100

static char *provider_name, *model, *directory, *timeout, *secret, *chosen_pid, *login_variable;
static gboolean resumes, detaches, attaches, cancels, lists, logs_in, with_login;

static const GOptionEntry flags[] = {
    {"provider", 'p', 0, G_OPTION_ARG_FILENAME, &provider_name,
     N_("The agent, such as claude-code or codex"), "NAME"},
    {"continue", 'c', 0, G_OPTION_ARG_NONE, &resumes, N_("Carry on its last conversation")},
    {"model", 0, 0, G_OPTION_ARG_FILENAME, &model, N_("Have it use this model"), "MODEL"},
    {"cwd", 0, 0, G_OPTION_ARG_FILENAME, &directory, N_("Run it in this folder"), "FOLDER"},
    {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout, N_("Kill it after this long"), "TIME"},
    {"secret", 0, 0, G_OPTION_ARG_FILENAME, &secret, N_("Reach the model through this secret"),
     "NAME"},
    {"with-login", 0, 0, G_OPTION_ARG_NONE, &with_login,
     N_("Give it its saved key in an isolated or --no-env sandbox too")},
    {"detach", 'd', 0, G_OPTION_ARG_NONE, &detaches, N_("Start it, and do not wait")},
    {"attach", 0, 0, G_OPTION_ARG_NONE, &attaches, N_("Show the last prompt's output, and follow")},
    {"cancel", 0, 0, G_OPTION_ARG_NONE, &cancels, N_("End the last prompt")},
    {"pid", 0, 0, G_OPTION_ARG_FILENAME, &chosen_pid, N_("Attach to or cancel this one"), "PID"},
    {"list", 0, 0, G_OPTION_ARG_NONE, &lists, N_("List the sandbox's prompts")},
    {"login", 0, 0, G_OPTION_ARG_NONE, &logs_in,
     N_("Save the provider's key, from stdin, for its prompts")},
    {"variable", 0, 0, G_OPTION_ARG_FILENAME, &login_variable,
     N_("Save it under another of the provider's names"), "NAME"},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("PID"), "pid"},         {N_("PROVIDER"), "provider"}, {N_("RUNNING"), "running"},
    {N_("STATUS"), "exitCode"}, {N_("STARTED"), "startedAt"}, {NULL},
};

static const char *provider_of(GVariant *job)
{
    return croft_output_text(job, "tag") + strlen(TAG);
}

/* Oldest first. */
static GPtrArray *list_jobs(const char *sandbox, GError **error)
{
    g_autoptr(GVariant) answer =
        croft_http_call(&(CroftTarget){"GET", "sandboxes", sandbox, "processes"}, NULL, error);
    GPtrArray *jobs = answer != NULL ? croft_output_rows(answer, "processes") : NULL;

    for (guint i = jobs != NULL ? jobs->len : 0; i-- > 0;) {
        GVariant *job = jobs->pdata[i];

        if (!g_str_has_prefix(croft_output_text(job, "tag"), TAG) ||
            (provider_name != NULL && !g_str_equal(provider_of(job), provider_name)))
            g_ptr_array_remove_index(jobs, i);
    }
    return jobs;
}

static GVariant *choose_job(const char *sandbox, GError **error)
{
    g_autoptr(GPtrArray) jobs = list_jobs(sandbox, error);

    if (jobs == NULL)
        return NULL;
    for (guint i = jobs->len; i-- > 0;) {
        g_autofree char *pid = croft_output_field(jobs->pdata[i], "pid");

        if (chosen_pid == NULL || g_str_equal(chosen_pid, pid))
            return g_variant_ref(jobs->pdata[i]);
    }
    croft_fail(error, CROFT_ERROR_NOT_FOUND,
               _("The sandbox has had no such prompt since it booted: see croft prompt %s --list"),
               sandbox);
    return NULL;
}

static gboolean print_jobs(const CroftCli *cli, const char *sandbox, GError **error)
{
    g_autoptr(GPtrArray) jobs = list_jobs(sandbox, error);
    g_auto(GVariantBuilder) rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));

    if (jobs == NULL)
        return FALSE;
    for (guint i = 0; i < jobs->len; i++) {
        g_auto(GVariantDict) row = G_VARIANT_DICT_INIT(jobs->pdata[i]);

        g_variant_dict_insert(&row, "provider", "s", provider_of(jobs->pdata[i]));
        g_variant_dict_remove(&row, "command");
        g_variant_dict_remove(&row, "tag");
        g_variant_builder_add(&rows, "v", g_variant_dict_end(&row));
    }

    g_autoptr(GVariant) answer =
        g_variant_ref_sink(g_variant_new_parsed("{'prompts': %v}", g_variant_builder_end(&rows)));
    croft_output_list(cli, "prompts", answer, columns);
    return TRUE;
}

static gboolean follow(CroftCli *cli, const char *sandbox, const char *pid, const char *name,
                       GError **error)
{
    /* The name may come from the guest. Without its file there is still the output to show. */
    g_autoptr(CroftProvider) provider = croft_provider_find(name, NULL);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GVariant) result =
        cli->json ? croft_attach_copy(sandbox, pid, NULL, NULL, &cause)
                  : croft_prompt_show(
                        sandbox, pid,
                        provider != NULL ? provider : &(CroftProvider){.shown = (char *[]){NULL}},
                        &cause);

    if (result != NULL)
        croft_command_set_result(cli, result, NULL);
    else if (g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_INTERRUPTED))
        croft_fail(error, CROFT_ERROR_INTERRUPTED,
                   _("%s. To follow the agent again: croft prompt %s --attach"), cause->message,
                   sandbox);
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return result != NULL;
}

/* SIGTERM, and later SIGKILL. */
static gboolean cancel(const CroftCli *cli, const char *sandbox, const char *pid, GError **error)
{
    g_autofree char *rest = g_strconcat("processes/", pid, NULL);

    for (int step = 0; step < 2 * CANCEL_STEPS; step++) {
        g_autoptr(GString) query = g_string_new(step == 0 ? "signal=TERM" : "signal=KILL");
        g_autoptr(GVariant) sent = NULL, job = NULL;
        CroftTarget kill = {"DELETE", "sandboxes", sandbox, rest, query};

        if ((step % CANCEL_STEPS == 0 && (sent = croft_http_call(&kill, NULL, error)) == NULL) ||
            (job = croft_http_call(&(CroftTarget){"GET", "sandboxes", sandbox, rest}, NULL,
                                   error)) == NULL)
            return FALSE;
        if (!croft_output_flag(job, "running")) {
            /* For what the agent left behind. */
            g_string_assign(query, "signal=KILL");
            g_autoptr(GVariant) swept = croft_http_call(&kill, NULL, error);
            if (swept == NULL)
                return FALSE;
            if (cli->json)
                croft_output_json(
                    "cancelled",
                    g_variant_new_parsed("{'pid': <%x>}", g_ascii_strtoll(pid, NULL, 10)));
            else
                croft_output_line(_("Prompt %s has ended"), pid);
            return TRUE;
        }
        g_usleep(CANCEL_STEP_US);
    }
    return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("The agent was killed, and has not ended: croft reboot %s ends it"),
                      sandbox);
}

static gboolean work_on_job(CroftCli *cli, const char *sandbox, GError **error)
{
    g_autoptr(GVariant) job = choose_job(sandbox, error);
    gint64 number = 0;

    if (job == NULL)
        return FALSE;
    g_variant_lookup(job, "pid", "x", &number);

    g_autofree char *pid = g_strdup_printf("%" G_GINT64_FORMAT, number);
    return cancels ? cancel(cli, sandbox, pid, error)
                   : follow(cli, sandbox, pid, provider_of(job), error);
}

static CroftProvider *require_provider(const CroftCli *cli, const char *name, GError **error)
{
    if (name != NULL)
        return croft_provider_find(name, error);

    g_autofree char *names = croft_providers_list();
    croft_cli_fail_usage(cli, error, _("Choose a --provider: %s"), names);
    return NULL;
}

/* The last prompt's provider, unless one is named. */
static CroftProvider *choose_provider(const CroftCli *cli, const char *sandbox, GError **error)
{
    if (provider_name != NULL && !resumes)
        return croft_provider_find(provider_name, error);

    g_autoptr(GPtrArray) jobs = list_jobs(sandbox, error);
    if (jobs == NULL)
        return NULL;

    GVariant *last = jobs->len > 0 ? jobs->pdata[jobs->len - 1] : NULL;
    if (resumes && last != NULL && croft_output_flag(last, "running")) {
        croft_fail(error, CROFT_ERROR_WRONG_STATE,
                   _("The agent is still at work: wait with --attach, or end it with --cancel"));
        return NULL;
    }
    return require_provider(cli, last != NULL ? provider_of(last) : provider_name, error);
}

static void set(GVariantDict *variables, const char *name, const char *value)
{
    g_autofree char *whole = g_strconcat("CROFT_PROMPT_", name, NULL);

    if (value != NULL)
        g_variant_dict_insert(variables, whole, "s", value);
}

/* What prompt.sh reads, on top of the user's own. */
static gboolean add_variables(GVariantDict *body, const CroftProvider *provider,
                              const char *sandbox, GError **error)
{
    g_autoptr(GVariant) given = g_variant_dict_lookup_value(body, "env", NULL);
    g_auto(GVariantDict) variables = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *login = g_strjoinv(" ", provider->login);
    const char *granted = secret != NULL ? secret : provider->secret;

    for (gsize i = 0; given != NULL && i < g_variant_n_children(given); i++) {
        const char *name, *value;

        g_variant_get_child(given, i, "{&s&s}", &name, &value);
        g_variant_dict_insert(&variables, name, "s", value);
    }
    set(&variables, "PROVIDER", provider->name);
    set(&variables, "PROGRAM", provider->program);
    set(&variables, "PACKAGE", provider->package);
    set(&variables, "COMMAND", resumes ? provider->resume : provider->start);
    set(&variables, "RETURN", resumes && directory == NULL ? "1" : NULL);
    set(&variables, "MODEL", model);
    set(&variables, "LOGIN", login);
    set(&variables, "URL", provider->url);
    set(&variables, "INSIST", secret);
    if (granted != NULL) {
        g_autofree char *upper = g_strdelimit(g_ascii_strup(granted, -1), "-", '_');
        g_autofree char *name = g_strdup_printf("CROFT_SECRET_%s_URL", upper);

        set(&variables, "SECRET", name);
    }
    if (!croft_login_add(&(CroftLoginUse){provider, sandbox, granted, with_login}, &variables,
                         error))
        return FALSE;
    g_variant_dict_insert_value(body, "env", g_variant_dict_end(&variables));
    return TRUE;
}

static char *read_text(const CroftCli *cli, GError **error)
{
    g_auto(GStrv) words = croft_cli_operands_from(cli, 1);
    g_autofree char *joined = g_strjoinv(" ", words);
    g_autofree char *text = g_str_equal(joined, "-")
                                ? croft_input_read_file("-", TEXT_BYTES_MAX, error)
                                : g_steal_pointer(&joined);

    if (text == NULL)
        return NULL;
    if (text[strspn(text, " \t\r\n")] == '\0')
        croft_cli_fail_usage(cli, error, _("The prompt is missing"));
    else if (strlen(text) > TEXT_BYTES_MAX)
        croft_fail(error, CROFT_ERROR_TOO_LARGE,
                   _("A prompt may have 120 KiB: copy more into the sandbox as a file"));
    else if (!g_utf8_validate(text, -1, NULL) ||
             (model != NULL && !g_utf8_validate(model, -1, NULL)))
        croft_cli_fail_usage(cli, error, _("The prompt and the model must be UTF-8"));
    else
        return g_steal_pointer(&text);
    return NULL;
}

static gboolean check_provider(const CroftProvider *provider, GError **error)
{
    if (resumes && provider->resume == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The provider %s has no Continue= line"), provider->name);
    if (secret != NULL && provider->url == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The provider %s has no Url= line, so it cannot use a secret"),
                          provider->name);
    return secret == NULL || croft_name_check("secret", secret, error);
}

static gboolean start(CroftCli *cli, const char *sandbox, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *text = read_text(cli, error);
    g_autoptr(CroftProvider) provider = text != NULL ? choose_provider(cli, sandbox, error) : NULL;
    gint64 number = 0;

    if (provider == NULL || !check_provider(provider, error) ||
        !croft_flags_add_env(&body, error) ||
        !croft_flags_add_text(&body, "cwd", directory, error) ||
        !croft_flags_add_duration(&body, "timeoutSeconds", timeout, G_TIME_SPAN_SECOND, error) ||
        !add_variables(&body, provider, sandbox, error))
        return FALSE;

    g_autofree char *tag = g_strconcat(TAG, provider->name, NULL);
    const char *command[] = {"sh", "-c", croft_prompt_script, "croft-prompt", text, NULL};
    g_variant_dict_insert(&body, "command", "^as", command);
    g_variant_dict_insert(&body, "tag", "s", tag);
    croft_flags_add_switch(&body, "detach", TRUE);

    g_autoptr(GVariant) job = croft_http_call(&(CroftTarget){"POST", "sandboxes", sandbox, "exec"},
                                              g_variant_dict_end(&body), error);
    if (job == NULL)
        return FALSE;
    g_variant_lookup(job, "pid", "x", &number);

    g_autofree char *pid = g_strdup_printf("%" G_GINT64_FORMAT, number);
    if (!cli->json)
        croft_output_line(
            _("Started %s. It goes on if you leave: croft prompt %s --attach, or --cancel"),
            provider->name, sandbox);
    else if (detaches)
        croft_output_json("prompt", g_variant_new_parsed("{'pid': <%x>, 'provider': <%s>}", number,
                                                         provider->name));
    return detaches || follow(cli, sandbox, pid, provider->name, error);
}

static gboolean log_in(const CroftCli *cli, GError **error)
{
    g_autoptr(CroftProvider) provider = require_provider(cli, provider_name, error);

    return provider != NULL && croft_login_save(cli, provider, login_variable, error);
}

gboolean croft_verb_prompt(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(flags, croft_flags_env), 0, G_MAXUINT, error))
        return FALSE;

    const char *sandbox = croft_cli_operand(cli, 0);
    gboolean starts = cli->operands->len > 1 || resumes || detaches || model != NULL ||
                      directory != NULL || timeout != NULL || secret != NULL || with_login;
    if (starts + attaches + cancels + lists + logs_in > 1)
        return croft_cli_fail_usage(
            cli, error, _("Give only one of a prompt, --attach, --cancel, --list and --login"));
    if ((chosen_pid != NULL && !attaches && !cancels) || (login_variable != NULL && !logs_in))
        return croft_cli_fail_usage(
            cli, error, _("--pid goes with --attach or --cancel, and --variable with --login"));
    if (logs_in != (sandbox == NULL))
        return croft_cli_fail_usage(cli, error,
                                    logs_in ? _("A login is for an agent, so name no sandbox")
                                            : _("The sandbox is missing"));
    if (logs_in)
        return log_in(cli, error);
    if (lists)
        return print_jobs(cli, sandbox, error);
    return attaches || cancels ? work_on_job(cli, sandbox, error) : start(cli, sandbox, error);
}
