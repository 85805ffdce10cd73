/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An agent's output, for a person: picked out of its events, and unable to control the terminal. */
#pragma once

#include "croft/agents/provider.h"

/* Shows a job's output from its start. Returns its result, as croft_attach_follow() does. */
GVariant *croft_prompt_show(const char *sandbox, const char *pid, const CroftProvider *provider,
                            GError **error);
