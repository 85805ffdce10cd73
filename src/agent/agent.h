/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The agent as a service. */
#pragma once

#include <stdbool.h>

#define AGENT_RUN_DIR "/run/croft"
#define AGENT_PROGRAM AGENT_RUN_DIR "/croft-agent"
#define AGENT_HOST_KEY "/etc/ssh/ssh_host_ed25519_key"
#define AGENT_OOM_SCORE "-1000"
#define AGENT_UNIT "croft-agent.service"

/*
 * Serves @channel until SIGTERM. With a @root, which is for tests, the system's files are those
 * under that folder, the kernel's state is left alone, and a closed channel ends the service.
 */
void agent_serve(int channel, const char *root);

bool agent_is_in_guest(void);

/* Where one of the system's files is. The result holds until the next call. */
const char *agent_path(const char *path);
