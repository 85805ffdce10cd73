/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/attach.h"
#include "croft/call.h"
#include "croft/command.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static char *status_pid, *attach_pid, *kill_pid, *offset, *signal_name;
static gboolean detach, list;

static const GOptionEntry flags[] = {
    {"detach", 'd', 0, G_OPTION_ARG_NONE, &detach,
     N_("Leave it running, and print its process id")},
    {"list", 0, 0, G_OPTION_ARG_NONE, &list, N_("List the detached commands")},
    {"status", 0, 0, G_OPTION_ARG_FILENAME, &status_pid, N_("Describe a detached command"), "PID"},
    {"attach", 0, 0, G_OPTION_ARG_FILENAME, &attach_pid, N_("Follow its output to its end"), "PID"},
    {"offset", 0, 0, G_OPTION_ARG_FILENAME, &offset, N_("Attach from this byte on"), "N"},
    {"kill", 0, 0, G_OPTION_ARG_FILENAME, &kill_pid, N_("Send it a signal"), "PID"},
    {"signal", 0, 0, G_OPTION_ARG_FILENAME, &signal_name, N_("The signal; TERM unless given"),
     "NAME"},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("PID"), "pid"},
    {N_("RUNNING"), "running"},
    {N_("EXIT"), "exitCode"},
    {N_("STARTED"), "startedAt"},
    {N_("OUTPUT"), "outputBytes"},
    {N_("COMMAND"), "command"},
    {NULL},
};

static gboolean start(CroftCli *cli, const char *sandbox, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);
    gint64 pid;

    if (!croft_flags_add_env(&body, error) || !croft_command_add(cli, &body, error))
        return FALSE;
    if (!detach)
        return croft_command_run(cli, sandbox, &body, error);

    croft_flags_add_switch(&body, "detach", TRUE);
    g_autoptr(GVariant) answer = croft_http_call(
        &(CroftTarget){"POST", "sandboxes", sandbox, "exec"}, g_variant_dict_end(&body), error);
    if (answer == NULL)
        return FALSE;
    if (!g_variant_lookup(answer, "pid", "x", &pid))
        return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The sandbox gave no process id"));
    if (cli->json)
        croft_output_json("process", answer);
    else
        croft_output_line(_("Started. Follow it with: croft exec %s --attach %d"), sandbox,
                          (int)pid);
    return TRUE;
}

static gboolean attach(CroftCli *cli, const char *sandbox, GError **error)
{
    g_autoptr(CroftCapture) capture = cli->json_by_flag ? croft_capture_new() : NULL;
    g_autoptr(GVariant) result = croft_attach_copy(sandbox, attach_pid, offset, capture, error);

    if (result != NULL)
        croft_command_set_result(cli, result, capture);
    return result != NULL;
}

static gboolean work_on_process(CroftCli *cli, const char *sandbox, const char *pid, GError **error)
{
    g_autofree char *rest = g_strconcat("processes/", pid, NULL);
    g_autoptr(GString) query = g_string_new(NULL);
    gint64 number;

    if (!g_ascii_string_to_signed(pid, 10, 1, G_MAXINT32, &number, NULL))
        return croft_cli_fail_usage(cli, error, _("A process id is a number"));
    if (attach_pid != NULL)
        return attach(cli, sandbox, error);
    croft_query_add(query, "signal", signal_name);

    CroftTarget target = {kill_pid != NULL ? "DELETE" : "GET", "sandboxes", sandbox, rest, query};
    g_autoptr(GVariant) answer = croft_http_call(&target, NULL, error);
    if (answer == NULL)
        return FALSE;
    if (kill_pid == NULL)
        croft_output_object(cli, "process", answer);
    else if (cli->json)
        croft_output_json("killed", g_variant_new_parsed("{'pid': <%x>}", number));
    return TRUE;
}

gboolean croft_verb_exec(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(croft_command_flags, croft_flags_env, flags), 1, 1,
                         error))
        return FALSE;

    const char *sandbox = croft_cli_operand(cli, 0);
    const char *pid = status_pid != NULL ? status_pid : attach_pid != NULL ? attach_pid : kill_pid;
    int modes = (cli->command != NULL || detach) + list + (status_pid != NULL) +
                (attach_pid != NULL) + (kill_pid != NULL);
    if (modes > 1)
        return croft_cli_fail_usage(
            cli, error, _("Give only one of a command, --list, --status, --attach and --kill"));
    if ((offset != NULL && attach_pid == NULL) || (signal_name != NULL && kill_pid == NULL))
        return croft_cli_fail_usage(cli, error,
                                    _("--offset goes with --attach, and --signal with --kill"));

    if (list)
        return croft_cli_list(cli, &(CroftTarget){"GET", "sandboxes", sandbox, "processes"},
                              "processes", columns, error);
    return pid != NULL ? work_on_process(cli, sandbox, pid, error) : start(cli, sandbox, error);
}
