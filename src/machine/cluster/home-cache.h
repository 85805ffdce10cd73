/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where things on other hosts were last seen, so that a call to one seldom waits for etcd. */
#pragma once

#include "machine/cluster/directory.h"
#include "machine/cluster/remote.h"

/*
 * @name is an id, or a name of @owner's, who may be NULL. Sets *@home to NULL if there is no such
 * thing. Unless @is_afresh, the answer may be out of date. Without quorum, the hosts are asked.
 */
CROFT_MUST_USE gboolean croft_home_cache_find(CroftHost *host, const char *kind, const char *owner,
                                              const char *name, gboolean is_afresh,
                                              CroftHome **home, GError **error);

/* For what has just been made there. */
void croft_home_cache_add(const CroftHome *home);

void croft_home_cache_clear(void);

#define CROFT_FIND_HOME "FindHome"
GVariant *croft_home_cache_handle_find(CroftRemoteCall *call, GError **error);
