/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From an exec request to a running process. */
#pragma once

#include "agent/process/account.h"
#include "agent/process/cgroup.h"

/* Exit statuses, as a shell has them. */
#define SPAWN_CANNOT_RUN 126
#define SPAWN_NOT_FOUND 127

/*
 * @stdio becomes the first three descriptors, and with @terminal the controlling terminal.
 * What goes wrong after the fork is reported as a shell would: on stderr, with status 126 or 127.
 */
pid_t spawn_command(CroftFields request, const Account *account, const int stdio[3], bool terminal,
                    Cgroup *cgroup, Failure *failure);

/* Appends the variables that a command of @account would get, each with its NUL. */
void spawn_list_variables(const Account *account, CroftBuffer *list);

/* A fork whose child has the usual signals and OOM score. @cgroup may be NULL. */
pid_t spawn_fork(Cgroup *cgroup);

/* For a child that failed to run @shell: says why, by errno. */
_Noreturn void spawn_exit_without_shell(const char *shell);
