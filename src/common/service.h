/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The frame of a D-Bus service. The main loop only takes calls; each is answered on a worker
 * thread, which may block.
 */
#pragma once

#include <gio/gunixfdlist.h>

#include "common/error.h"

/*
 * Calls being answered; more are refused as rate_limited. Every user can have as many as one
 * connection may, and root that many on each connection. Others get more only below the total.
 */
#define CROFT_SERVICE_SENDER_CALLS_MAX 128
#define CROFT_SERVICE_USER_CALLS_MAX 512
#define CROFT_SERVICE_CALLS_MAX 1024

/* Of the arguments of one user's large calls under way. A gateway's own limits keep it below this.
 */
#define CROFT_SERVICE_USER_BYTES_MAX (768 << 20)
#define CROFT_SERVICE_SMALL_CALL_BYTES (256 << 10)
/* The bus drops a connection that sends it 32 MiB, and its format is less dense than GVariant's. */
#define CROFT_SERVICE_REPLY_BYTES_MAX (24 << 20)

typedef struct CroftService CroftService;

typedef struct {
    GDBusMethodInvocation *invocation;
    GVariant *parameters;
    uid_t uid;                 /* of the sender */
    GCancellable *caller_left; /* never cancelled for a call that wants no reply */
    GUnixFDList *reply_fds;
} CroftCall;

/* Returns the reply's tuple (floating or not), or NULL with @error. */
typedef GVariant *(*CroftCallFunc)(CroftCall *call, gpointer data, GError **error);

/* Connects to the system bus, and sets up the locale and the journal. */
CroftService *croft_service_new(const char *bus_name, GError **error);
/* The same on a connection that the caller has made. */
CroftService *croft_service_new_on(GDBusConnection *bus, const char *bus_name);
void croft_service_free(CroftService *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftService, croft_service_free)

GDBusConnection *croft_service_bus(CroftService *service);

/* For a vtable's method_call. Takes @invocation, and answers it with what @func returns. */
void croft_service_dispatch(CroftService *service, GDBusMethodInvocation *invocation,
                            CroftCallFunc func, gpointer data);

typedef gboolean (*CroftCallFilter)(GVariant *parameters, gconstpointer data);

/*
 * Cancels caller_left in the calls of the connection @name that pass @filter, or in all of them if
 * that is NULL. For the main loop alone.
 */
void croft_service_abandon(CroftService *service, const char *name, CroftCallFilter filter,
                           gconstpointer data);

/* The user of the connection @sender. For the main loop alone. */
CROFT_MUST_USE gboolean croft_service_find_user(CroftService *service, const char *sender,
                                                uid_t *uid, GError **error);

/* Keeps the service from leaving while work goes on behind a reply. Any thread may call. */
void croft_service_hold(CroftService *service);
void croft_service_release(CroftService *service);

/* @func runs when the name has been given up, and must see to it that holds end. */
void croft_service_on_leaving(CroftService *service, GSourceOnceFunc func, gpointer data);

/*
 * Takes the name and serves until SIGTERM or, unless it is 0, @idle_exit with nothing to do. Then
 * it gives the name up and finishes what it has.
 */
CROFT_MUST_USE gboolean croft_service_run(CroftService *service, GTimeSpan idle_exit,
                                          GError **error);

/* A duplicate of the descriptor that the call's argument of type h refers to, or -1. */
CROFT_MUST_USE int croft_call_get_fd(CroftCall *call, gint32 handle, GError **error);

/* Takes @fd and returns the reply "(h)". */
GVariant *croft_call_reply_fd(CroftCall *call, int fd);

/* The reply "()". */
GVariant *croft_call_reply_nothing(void);
