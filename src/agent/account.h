/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Users, from /etc/passwd and /etc/group: a static program has no NSS. */
#pragma once

#include <sys/types.h>

#include "agent/failure.h"
#include "channel/record.h"

typedef struct {
    char *name, *home, *shell;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t n_groups;
} Account;

/* The request's user, by name or number. It holds until the next call. */
const Account *account_of_request(CroftFields request, Failure *failure);

/* For a child. Sets errno. */
bool account_become(const Account *account);
