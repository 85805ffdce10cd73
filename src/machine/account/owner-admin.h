/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The administrator's view of owners. @quotas are the options of SetQuota. */
#pragma once

#include "machine/cluster/remote.h"

/* These two return a floating a{sv}, as in ListOwners. */
GVariant *croft_owners_add(CroftHost *host, const char *name, GVariant *quotas, GError **error);
GVariant *croft_owners_set_quota(CroftHost *host, const char *name, GVariant *quotas,
                                 GError **error);

/* A floating aa{sv}. */
GVariant *croft_owners_list(CroftHost *host, GError **error);

#define CROFT_OWNERS_SETTLE "accounts.settle"
GVariant *croft_owners_handle_settle(CroftRemoteCall *call, GError **error);
