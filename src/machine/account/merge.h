/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gives a cluster the owners, keys, variables, secrets, logins and limits of a host that joins. */
#pragma once

#include "machine/base/host.h"

/* Fails with WRONG_STATE, naming them, if the host and the cluster have values that differ. */
CROFT_MUST_USE gboolean croft_accounts_merge_check(CroftHost *host, GError **error);

/* Afterwards the host has the cluster's too. It can be repeated. @notes takes sentences. */
CROFT_MUST_USE gboolean croft_accounts_merge(CroftHost *host, GPtrArray *notes, GError **error);
