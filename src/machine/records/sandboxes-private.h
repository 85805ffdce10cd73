/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the other files of this folder need to read and change sandboxes. */
#pragma once

#include "machine/records/sandboxes.h"

/* Takes whole rows with owner_name, or NULL. */
GPtrArray *croft_sandboxes_from_rows(CroftHost *host, GPtrArray *rows);

/* Changes columns, with the arguments of croft_database_write(), and reads the record again. */
#define CROFT_SANDBOX_SET(sandbox, commit, error, assignments, types, ...)                         \
    (croft_database_write((sandbox)->host->records, commit, error,                                 \
                          "UPDATE sandboxes SET " assignments " WHERE id = ?", types "s",          \
                          ##__VA_ARGS__, (sandbox)->id) &&                                         \
     croft_sandbox_reread(sandbox, error))

/* A build's sandbox holds logins to registries, so no key may find it. */
#define CROFT_IS_NO_BUILDS "s.id NOT IN (SELECT id FROM builds)"
