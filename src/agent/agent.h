/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The agent as a service. */
#pragma once

/*
 * Serves @channel until SIGTERM. With a @root, which is for tests, the system's files are those
 * under that folder, the kernel's state is left alone, and a closed channel ends the service.
 */
void agent_serve(int channel, const char *root);
