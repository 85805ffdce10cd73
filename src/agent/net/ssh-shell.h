/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The agent as every user's shell under the host's sshd. It enters the image's folder, and hands
 * over to a real shell, which the account need not name. sftp needs none.
 */
#pragma once

/* Replaces this process if @argv[0] is that shell's name. */
void ssh_shell_run(int argc, char **argv);
