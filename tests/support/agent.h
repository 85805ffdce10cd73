/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The agent behind a real link, with test_link.folder as its system and its user's home. */
#pragma once

#include "support/link.h"

/* Makes that folder the current one. */
void croft_test_agent_set_up(void);
/* Fails unless the agent stops cleanly. */
void croft_test_agent_tear_down(void);

/* Starts a new epoch. */
void croft_test_agent_reattach(void);
/* Kills the link and attaches a new one, as croft-machined would. */
void croft_test_agent_relink(void);

/* Runs a script here, not through the agent. It must succeed. */
void croft_test_shell(const char *script);

#define RUN(...) CALL("exec", "shell", "1", "noStdin", "1", "arg", __VA_ARGS__)
