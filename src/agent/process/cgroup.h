/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A control group for each command, so that its whole tree can be killed and its memory kills
 * counted. They lie outside systemd's units, which therefore stop nothing of a command's before
 * the agent has told its caller. Without control groups every Cgroup is NULL, which all these
 * accept.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CGROUP_ROOT "/sys/fs/cgroup"
/* For the agent's own commands, which must run while the rest is frozen. */
#define CGROUP_INTERNAL "croft-internal"

typedef struct Cgroup Cgroup;

void cgroups_init(void);

/* Of all commands, with what they left in the background. */
bool cgroups_are_populated(void);
void cgroups_signal(int signal);
void cgroups_kill(void);

/* The bytes of clean page cache that they have not used lately. */
int64_t cgroups_count_unused_cache(void);
/* False if so much could not be freed. */
bool cgroups_reclaim(int64_t bytes);

Cgroup *cgroup_acquire(bool internal);
/* Its processes live on. */
void cgroup_release(Cgroup *cgroup);

/* The one that file operations share. It is never released. */
Cgroup *cgroup_for_workers(void);

/* Like fork(). Starting in a group is far quicker than moving there. */
pid_t cgroup_fork(Cgroup *cgroup);

void cgroup_signal(Cgroup *cgroup, int signal);
bool cgroup_is_populated(const Cgroup *cgroup);
bool cgroup_ran_out_of_memory(const Cgroup *cgroup);
