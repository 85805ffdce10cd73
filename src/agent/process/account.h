/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Users, from /etc/passwd and /etc/group: a static program has no NSS. */
#pragma once

#include <sys/types.h>

#include "agent/base/failure.h"
#include "channel/buffer.h"

typedef struct {
    char *name, *home, *shell;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t n_groups;
    bool has_own_shell; /* or else @shell stands in for one that is missing or refuses logins */
} Account;

/* The request's user: a name, or a number, which needs no entry. Valid until the next call. */
const Account *account_of_request(CroftFields request, Failure *failure);

/* For a child. Sets errno. */
bool account_become(const Account *account);

/* Where its requests start: the image's folder, or else its home. The result may be in @text. */
const char *account_folder(const Account *account, CroftBuffer *text);

/* Makes @path absolute, perhaps in @text: "~" is the home, a relative one starts at @folder. */
const char *account_locate(const Account *account, const char *folder, const char *path,
                           CroftBuffer *text);

/* For a child. Enters account_folder(), or failing that the home, or the root. Sets errno. */
bool account_enter(const Account *account, const char *folder);
