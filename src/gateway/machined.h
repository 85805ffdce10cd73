/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls to croft-machined on a client's behalf. They block; any thread may make them. */
#pragma once

#include <gio/gunixfdlist.h>

#include "gateway/request.h"

#define CROFT_MACHINED_CALL_SECONDS 1800

#define CROFT_MACHINED_NAME "org.croft.Machine1"
#define CROFT_FLEET_INTERFACE CROFT_MACHINED_NAME ".Fleet"
#define CROFT_MANAGER_PATH "/org/croft/Machine1"

CroftMachined *croft_machined_new(GError **error);
void croft_machined_free(CroftMachined *machined);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMachined, croft_machined_free)

/* Makes every call fail, now and from now on. */
void croft_machined_cancel(CroftMachined *machined);
/* It becomes readable then. */
int croft_machined_stop_fd(CroftMachined *machined);

/* Whether a call that failed so is worth making again. */
gboolean croft_machined_may_recover(CroftMachined *machined, const GError *error);

GDBusConnection *croft_machined_bus(CroftMachined *machined);
CroftBell *croft_machined_bell(CroftMachined *machined);

typedef struct {
    const char *path;
    const char *method;
    GVariant *arguments[2]; /* those before the options; floating ones are consumed */
    GVariant *options;      /* a{sv} or NULL; the caller and the request's id are added */
    GUnixFDList *fds;       /* a call that has some moves an archive, and has no time limit */
    gboolean is_fleet;      /* of that interface, at the manager's path */
    gboolean is_own;        /* the gateway speaks for itself */
} CroftBusCall;

/* Returns the reply's first value, or "()" if it has none. @fd is for a reply of type h. */
GVariant *croft_machined_call(CroftRequest *request, const CroftBusCall *call, int *fd,
                              GError **error);

/* Calls the manager, with the request's fields as options. @argument may be NULL. */
GVariant *croft_machined_call_manager(CroftRequest *request, const char *method,
                                      const char *argument, GError **error);

GVariant *croft_machined_call_fleet(CroftRequest *request, const char *method, const char *argument,
                                    GError **error);

/* The same for the sandbox that the URL names. A floating @argument is consumed. */
GVariant *croft_machined_call_sandbox(CroftRequest *request, const char *method, GVariant *argument,
                                      int *fd, GError **error);

/* Turns the name in the URL into an id, with a call only if it is not one already. */
CROFT_MUST_USE gboolean croft_machined_resolve_sandbox(CroftRequest *request, GError **error);
