/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Commands and files. A stream goes from the link to the caller, so it outlives this service. */
#pragma once

#include "api/limits.h"
#include "machine/records/sandboxes.h"

typedef struct {
    const char *const *argv;
    gboolean shell;
    const char *user;
    const char *cwd;
    GVariant *variables;
    GTimeSpan timeout;
    gboolean spare_children;
    gboolean detach;
    gboolean terminal;
    gint64 rows;
    gint64 columns;
    gboolean no_stdin;
    gboolean keep_stdin;
    gboolean follow;
    const char *tag;
    const char *command_id; /* of an idempotent command */
} CroftCommand;

/* These two return a stream, or -1. */
CROFT_MUST_USE int croft_sandbox_exec(CroftHost *host, const char *id, const CroftCommand *command,
                                      GError **error);

/* @request is for any other operation of an owner's. */
CROFT_MUST_USE int croft_sandbox_open_stream(CroftHost *host, const char *id,
                                             const GByteArray *request, GError **error);

/* With the lock held: a stream for the host's own command, which is not in the history. */
CROFT_MUST_USE int croft_sandbox_open_command(CroftSandbox *sandbox, const CroftCommand *command,
                                              GError **error);

/* The same for any other operation. */
CROFT_MUST_USE int croft_sandbox_open_request(CroftSandbox *sandbox, const GByteArray *request,
                                              GError **error);

/* With the lock held: starts a detached command. */
CROFT_MUST_USE gboolean croft_sandbox_start_command(CroftSandbox *sandbox, const char *const *argv,
                                                    GError **error);

/* Returns a floating "(iayay)": status, stdout and stderr. @input may be NULL. */
GVariant *croft_sandbox_run(CroftHost *host, const char *id, const CroftCommand *command,
                            GBytes *input, GError **error);

/* The same result, from a stream that is open. */
GVariant *croft_stream_collect(CroftHost *host, int stream, gint64 deadline, GError **error);
