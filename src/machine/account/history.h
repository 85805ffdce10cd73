/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What was done with each sandbox. It keeps redacted command lines, and no variables or input. */
#pragma once

#include "machine/records/owners.h"

#define CROFT_HISTORY_COMMAND_BYTES_MAX 8192

/* A failure to write is only logged. All but the first three arguments may be NULL. */
void croft_history_add(CroftHost *host, const char *sandbox, const char *action,
                       const char *detail);
void croft_history_add_command(CroftHost *host, const char *sandbox, const char *const *argv,
                               const char *user, const char *cwd, const char *detail);

/* A floating aa{sv}. @name is a name or an id; a name means the newest sandbox that had it. */
GVariant *croft_history_get(CroftHost *host, const CroftOwner *owner, const char *name,
                            gint64 limit, gint64 before, gboolean with_commands, GError **error);
