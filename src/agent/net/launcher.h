/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The croft command in a guest. The agent, run by that name, fetches the host's program with its
 * loader and libraries, once, and runs it. So it costs nothing until it is used.
 */
#pragma once

#include "agent/base/paths.h"

#define LAUNCHER_NAME "croft"
/* A link on the disk to one in memory, which is there only if the sandbox may use the API. */
#define LAUNCHER_ON_PATH "/usr/local/bin/" LAUNCHER_NAME
#define LAUNCHER_LINK AGENT_RUN_DIR "/" LAUNCHER_NAME
/* Has a folder for each user, since none may run what another can write. */
#define LAUNCHER_CACHE AGENT_RUN_DIR "/command"

void launcher_enable(void);

_Noreturn void launcher_run(char **argv);
