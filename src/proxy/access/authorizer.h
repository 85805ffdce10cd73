/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks croft-machined to authorize requests. Calls block, and any thread may make them. */
#pragma once

#include "common/bus-names.h"
#include "common/error.h"

#define CROFT_MACHINED_MANAGER CROFT_MACHINED_NAME ".Manager"

/* A bus connection may have 128 replies pending. No sandbox or owner may take them all. */
#define CROFT_AUTHORIZER_CALLS_MAX 112
#define CROFT_AUTHORIZER_OWNER_CALLS_MAX 48
#define CROFT_AUTHORIZER_SUBJECT_CALLS_MAX 8
#define CROFT_AUTHORIZER_WAITING_MAX 1024
/* For the wait in the queue, and again for the reply, which may need a boot. */
#define CROFT_AUTHORIZER_CALL_SECONDS 300

typedef struct CroftAuthorizer CroftAuthorizer;

CroftAuthorizer *croft_authorizer_new(GDBusConnection *bus);
void croft_authorizer_free(CroftAuthorizer *authorizer);

/* Cancels all pending and future calls. */
void croft_authorizer_cancel(CroftAuthorizer *authorizer);

/* The owner that an earlier reply gave for @subject, or NULL. */
char *croft_authorizer_cached_owner(CroftAuthorizer *authorizer, const char *subject);

typedef struct {
    int stream;
    int nic; /* the reply's "socket", or -1 */
} CroftAuthorizerFds;

/*
 * @parameters, which may be floating, start with a string that names the call's subject: a
 * subdomain or a ticket. Returns the a{sv} that ends the reply; with @fds, a stream comes before
 * it. A queued call is dropped if the peer of @socket (or -1) disconnects.
 */
GVariant *croft_authorizer_call(CroftAuthorizer *authorizer, const char *method,
                                GVariant *parameters, int socket, CroftAuthorizerFds *fds,
                                GError **error);
