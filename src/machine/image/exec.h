/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a command in a build's sandbox, and waits for it. */
#pragma once

#include "channel/stream.h"
#include "machine/image/build.h"
#include "machine/sandbox/streams.h"

/* Returns the next of a command's input, no bytes at its end, or NULL. */
typedef GBytes *(*CroftInputFunc)(gpointer data, GError **error);
typedef gboolean (*CroftOutputFunc)(const guint8 *bytes, gsize length, gpointer data,
                                    GError **error);

typedef struct {
    CroftCommand command;
    CroftInputFunc input; /* or NULL */
    gpointer input_data;
    CroftOutputFunc on_stdout; /* for NULL, each goes to the log */
    CroftOutputFunc on_stderr;
    gpointer output_data;
    const GByteArray *request; /* another operation of the guest's, in place of the command */
} CroftBuildExec;

/* Returns the END, which has exitCode or, for a detached command, pid. */
CroftRecord *croft_build_exec(CroftBuild *build, const CroftBuildExec *exec, GError **error);

/* Only starts it, and returns its stream or -1. */
CROFT_MUST_USE int croft_build_open_stream(CroftBuild *build, const CroftBuildExec *exec,
                                           GError **error);

/* Inputs: from a GBytes **, which it clears, and from the descriptor of a file in an int *. */
GBytes *croft_input_from_bytes(gpointer bytes, GError **error);
GBytes *croft_input_from_file(gpointer fd, GError **error);
