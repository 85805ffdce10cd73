/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Create, Fork and Snapshot with the option idempotencyKey. */
#pragma once

#include "machine/account/idempotency.h"
#include "machine/bus/methods.h"
#include "machine/cluster/remote.h"

typedef enum {
    CROFT_MAKE_SANDBOX,
    CROFT_MAKE_COPIES,
    CROFT_MAKE_SNAPSHOT
} CroftReplayKind;

typedef struct {
    CroftReplayKind kind;
    const char *key;     /* or NULL */
    const char *subject; /* the name to create, or the sandbox to copy */
} CroftKeyedCall;

/*
 * Returns the reply's one value, floating. It passes @idempotency, which may be NULL, to what
 * records.
 */
typedef GVariant *(*CroftMakeFunc)(CroftBusRequest *request, gpointer data,
                                   const CroftIdempotency *idempotency, GError **error);

/* Calls @make, unless the key has been used: then that call's value. The result is not floating. */
GVariant *croft_replay_or_make(CroftBusRequest *request, const CroftKeyedCall *call,
                               CroftMakeFunc make, gpointer data, GError **error);

#define CROFT_REPLAY_ASK "accounts.replay"
GVariant *croft_replay_handle_ask(CroftRemoteCall *call, GError **error);
