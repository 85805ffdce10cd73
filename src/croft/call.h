/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* API calls that also show their progress or print their result. */
#pragma once

#include "croft/output.h"

/* Calls the gateway, showing @activity on a terminal if that takes a while. */
GVariant *croft_cli_call(const CroftCli *cli, const char *activity, const CroftTarget *target,
                         GVariant *body, GError **error);

/* Prints all the pages of a list, whose items are under @type. */
CROFT_MUST_USE gboolean croft_cli_list(const CroftCli *cli, const CroftTarget *target,
                                       const char *type, const CroftColumn *columns,
                                       GError **error);

/* Calls the sandbox that the first operand names, and prints it as it is afterwards. */
CROFT_MUST_USE gboolean croft_cli_change_sandbox(const CroftCli *cli, const char *activity,
                                                 const char *rest, GVariant *body, GError **error);
