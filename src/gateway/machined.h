/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls to croft-machined on a client's behalf. They block; any thread may make them. */
#pragma once

#include <gio/gunixfdlist.h>

#include "gateway/request.h"

/* The bus allows a connection 128 pending replies. One user cannot take them all. */
#define CROFT_MACHINED_CALLS_MAX 120
#define CROFT_MACHINED_USER_CALLS_MAX 80
#define CROFT_MACHINED_TURN_WAIT_SECONDS 60
#define CROFT_MACHINED_CALL_SECONDS 1800

#define CROFT_MANAGER_PATH "/org/croft/Machine1"

CroftMachined *croft_machined_new(GError **error);
void croft_machined_free(CroftMachined *machined);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMachined, croft_machined_free)

/* Makes every call fail, now and from now on. */
void croft_machined_cancel(CroftMachined *machined);

typedef struct {
    const char *path;
    const char *method;
    GVariant *arguments[2]; /* those before the options; floating ones are consumed */
    GVariant *options;      /* a{sv} or NULL; "caller" is added */
    GUnixFDList *fds;       /* a call that has some moves an archive, and has no time limit */
} CroftBusCall;

/* Returns the reply's first value, or "()" if it has none. @fd is for a reply of type h. */
GVariant *croft_machined_call(const CroftRequest *request, const CroftBusCall *call, int *fd,
                              GError **error);

/* Calls the manager, with the request's fields as options. @argument may be NULL. */
GVariant *croft_machined_call_manager(CroftRequest *request, const char *method,
                                      const char *argument, GError **error);

/* The same for the sandbox that the URL names. A floating @argument is consumed. */
GVariant *croft_machined_call_sandbox(CroftRequest *request, const char *method, GVariant *argument,
                                      int *fd, GError **error);

/* Turns the name in the URL into an id, with a call only if it is not one already. */
CROFT_MUST_USE gboolean croft_machined_resolve_sandbox(CroftRequest *request, GError **error);
