/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* D-Bus calls to croft-machined on a client's behalf. They block, and are thread-safe. */
#pragma once

#include <gio/gunixfdlist.h>

#include "api/limits.h"
#include "common/bus-names.h"
#include "gateway/backend/event-notifier.h"
#include "gateway/http/request.h"

CroftBackend *croft_backend_new(GError **error);
void croft_backend_free(CroftBackend *backend);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftBackend, croft_backend_free)

/* Makes every call fail, now and from now on. */
void croft_backend_cancel(CroftBackend *backend);
/* Becomes readable on croft_backend_cancel(). */
int croft_backend_stop_fd(CroftBackend *backend);

/* Whether a call that failed with @error is worth retrying. */
gboolean croft_backend_may_recover(CroftBackend *backend, const GError *error);

GDBusConnection *croft_backend_bus(CroftBackend *backend);
CroftEventNotifier *croft_backend_notifier(CroftBackend *backend);

typedef struct {
    const char *path;
    const char *method;
    GVariant *arguments[2]; /* those before the options; floating ones are consumed */
    GVariant *options;      /* a{sv} or NULL; the caller and the request's id are added */
    GUnixFDList *fds;       /* a call that has some moves an archive, and has no time limit */
    gboolean is_fleet;      /* on the Fleet interface, at the manager's path */
    gboolean is_own;        /* made as the gateway, not as the client */
} CroftBusCall;

/* Returns the reply's first value, or "()" if it has none. @fd is for a reply of type h. */
GVariant *croft_backend_call(CroftHttpRequest *request, const CroftBusCall *call, int *fd,
                             GError **error);

/* Calls the manager, with the request's fields as options. @argument may be NULL. */
GVariant *croft_backend_call_manager(CroftHttpRequest *request, const char *method,
                                     const char *argument, GError **error);

GVariant *croft_backend_call_fleet(CroftHttpRequest *request, const char *method,
                                   const char *argument, GError **error);

/* The same for the sandbox that the URL names. A floating @argument is consumed. */
GVariant *croft_backend_call_sandbox(CroftHttpRequest *request, const char *method,
                                     GVariant *argument, int *fd, GError **error);

/* Turns the name in the URL into an id, with a call only if it is not one already. */
CROFT_MUST_USE gboolean croft_backend_resolve_sandbox(CroftHttpRequest *request, GError **error);
