/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Starts a guest's interpreter, and sends it requests. Its code is src/interpreter, which comes
 * with the start, so a new one is always of the host's version. docs/channel.md has the protocol.
 */
#pragma once

#include "common/code-reader.h"
#include "machine/node/guest.h"

typedef struct {
    CroftHost *host;
    /* Returns a stream on which @request was accepted, or -1. */
    int (*open)(gpointer guest, const GByteArray *request, GError **error);
    gpointer guest;

    const char *operation;
    CroftCodeLimits limits;
    const char *code, *language, *context, *cwd; /* these and the rest may be left out */
    GVariant *variables;
    GTimeSpan timeout;
    gboolean existing;
} CroftCodeRequest;

/* Returns the stream of its answers, or -1. */
CROFT_MUST_USE int croft_interpreter_open(const CroftCodeRequest *request, GError **error);

/* Waits for them all. Returns the API's Execution, or an aa{sv} of contexts; not floating. */
GVariant *croft_interpreter_call(const CroftCodeRequest *request, GError **error);

/* Changes with the interpreter's code. */
const char *croft_interpreter_get_digest(void);

/* Whether the image asks for it, and it is now running: with its imports done, if they work. */
gboolean croft_interpreter_preload(CroftMachine *machine);

/* Runs a cell that leaves no trace, so that a first one finds its code and pages ready. */
void croft_interpreter_rehearse(CroftMachine *machine);
