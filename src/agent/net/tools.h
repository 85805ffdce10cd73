/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The host's sshd, sftp-server, scp and rsync, for an image that lacks them. They are fetched at
 * the first need, into memory. Each is run through a link of its name that leads to the agent.
 */
#pragma once

#include "agent/base/failure.h"
#include "agent/base/paths.h"

/* The links: those for the end of an ssh session's PATH, and the others. */
#define TOOLS_BIN AGENT_RUN_DIR "/bin"
#define TOOLS_LIBEXEC AGENT_RUN_DIR "/libexec"
#define TOOLS_SFTP_SERVER TOOLS_LIBEXEC "/sftp-server"
/* Is the agent itself: see ssh-shell.h. */
#define TOOLS_SHELL_NAME "croft-shell"
#define TOOLS_SHELL TOOLS_LIBEXEC "/" TOOLS_SHELL_NAME

/* Starts a fetch, unless they are here or on their way. */
void tools_fetch(void);
bool tools_are_coming(void);

/* Once they are no longer coming. */
bool tools_check(const char *name, Failure *failure);

/* Replaces this process if @argv[0] names one of the tools. */
void tools_run(char **argv);
