/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"

#include "croft/progress.h"

GVariant *croft_cli_call(const CroftCli *cli, const char *activity, const CroftTarget *target,
                         GVariant *body, GError **error)
{
    g_autoptr(CroftProgress) progress = croft_progress_start(cli, activity);

    return croft_http_call(target, body, error);
}

gboolean croft_cli_list(const CroftCli *cli, const CroftTarget *target, const char *type,
                        const CroftColumn *columns, GError **error)
{
    g_autoptr(GVariant) answer = croft_http_list(target, type, error);

    if (answer != NULL)
        croft_output_list(cli, type, answer, columns);
    return answer != NULL;
}

gboolean croft_cli_change_sandbox(const CroftCli *cli, const char *activity, const char *rest,
                                  GVariant *body, GError **error)
{
    CroftTarget target = {"POST", "sandboxes", croft_cli_operand(cli, 0), rest};
    g_autoptr(GVariant) sandbox = croft_cli_call(cli, activity, &target, body, error);

    if (sandbox != NULL)
        croft_output_sandbox(cli, "sandbox", sandbox);
    return sandbox != NULL;
}
