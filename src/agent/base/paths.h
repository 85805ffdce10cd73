/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where the agent keeps its files in the guest, and the stand-in root that tests give it. */
#pragma once

#include <stdbool.h>

#define AGENT_RUN_DIR "/run/croft"
#define AGENT_PROGRAM AGENT_RUN_DIR "/croft-agent"
#define AGENT_HOST_KEY "/etc/ssh/ssh_host_ed25519_key"
#define AGENT_OOM_SCORE "-1000"
#define AGENT_UNIT "croft-agent.service"

/* With a @root, the system's files are those under it. NULL in a guest. */
void agent_set_test_root(const char *root);

/* False under a test root, where the kernel's state must be left alone. */
bool agent_is_in_guest(void);

/* Where one of the system's files is. The result is valid until the next call. */
const char *agent_path(const char *path);
