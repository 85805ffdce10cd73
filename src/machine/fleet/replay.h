/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Create, Fork and Snapshot with the option idempotencyKey. */
#pragma once

#include "machine/bus/methods.h"
#include "machine/fleet/once.h"

typedef enum {
    CROFT_MAKE_SANDBOX,
    CROFT_MAKE_COPIES,
    CROFT_MAKE_SNAPSHOT
} CroftMaking;

typedef struct {
    CroftMaking making;
    const char *key;     /* or NULL */
    const char *subject; /* the name to create, or the sandbox to copy */
} CroftKeyedCall;

/* Returns the reply's one value, floating. It passes @once, which may be NULL, to what records. */
typedef GVariant *(*CroftMakeFunc)(CroftRequest *request, gpointer data, const CroftOnce *once,
                                   GError **error);

/* Calls @make, unless the key has been used: then that call's value. The result is not floating. */
GVariant *croft_replay_or_make(CroftRequest *request, const CroftKeyedCall *call,
                               CroftMakeFunc make, gpointer data, GError **error);
