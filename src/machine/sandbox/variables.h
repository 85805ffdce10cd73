/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The variables that a guest is given: its owner's, and those that Croft sets. */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

/* Whether they name the host's HTTP proxy, which only open egress reaches. */
gboolean croft_variables_have_proxy(const CroftSandbox *sandbox);

/* Adds them to an "identity" request. */
CROFT_MUST_USE gboolean croft_variables_add(GByteArray *request, const CroftSandbox *sandbox,
                                            GError **error);

/* Gives them to a guest, for the commands that follow. One that is suspended has to catch up. */
CROFT_MUST_USE gboolean croft_variables_send(const CroftSandbox *sandbox, CroftMachine *machine,
                                             GError **error);

CROFT_MUST_USE gboolean croft_variables_catch_up(const CroftSandbox *sandbox, CroftMachine *machine,
                                                 GError **error);

/* For those that a user gives a sandbox. @variables may be NULL. */
CROFT_MUST_USE gboolean croft_variables_check_given(GVariant *variables, GError **error);
