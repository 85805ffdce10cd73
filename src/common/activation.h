/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls to a service that the bus may have to start first. */
#pragma once

#include <gio/gunixfdlist.h>

#include "common/error.h"

typedef struct {
    const char *name, *path, *interface, *method;
    GVariant *parameters; /* not floating; may be NULL */
    const GVariantType *reply_type;
    int timeout_ms;
    GUnixFDList *fds, **reply_fds;
    GCancellable *cancellable;
} CroftActivatingCall;

/*
 * Fails at once if the service is down and bad settings keep it from starting. The bus would wait
 * 25 seconds for it, and then not say why.
 */
GVariant *croft_activating_call(GDBusConnection *bus, const CroftActivatingCall *call,
                                GError **error);
