/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Croft's own network namespace, which holds the taps and the policy where a flush of the host's
 * firewall cannot reach them. The service stays in the host's, and enters this one only briefly.
 */
#pragma once

#include "common/error.h"

#define CROFT_NAMESPACE_PATH "/run/netns/croft"
/* Stands for the host's namespace where a descriptor is expected. */
#define CROFT_NAMESPACE_HOST (-1)

/* Returns -1 on failure. */
CROFT_MUST_USE int croft_namespace_open(GError **error);

/* Whether the path still leads to @netns. */
gboolean croft_namespace_is_current(int netns);

/*
 * A tap dies with its namespace, so systemd holds on to ours between runs, in case its name is
 * removed. The first returns what was kept, or -1.
 */
int croft_namespace_take_kept(void);
void croft_namespace_keep(int netns);

/* Returns -1 on failure. */
CROFT_MUST_USE int croft_namespace_socket(int netns, int family, int type, int protocol,
                                          GError **error);

/* @name is a path below /proc/sys/net. */
CROFT_MUST_USE gboolean croft_namespace_set(int netns, const char *name, const char *value,
                                            GError **error);
