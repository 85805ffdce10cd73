/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Looks in the directory for what this host's records lack. */
#pragma once

#include "machine/cluster/directory.h"

/* By name or id. What is another owner's, or said to be here, is NOT_FOUND. It needs no quorum. */
CroftHome *croft_home_find_elsewhere(CroftHost *host, const char *kind, gint64 owner,
                                     const char *name, GError **error);

/* Whether the host @name has left or was forgotten, by etcd's own word. */
CROFT_MUST_USE gboolean croft_host_check_gone(CroftHost *host, const char *name, gboolean *is_gone,
                                              GError **error);
