/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Blocking calls to croft-machined's manager, from any thread. */
#pragma once

#include "common/error.h"

#define CROFT_MACHINED_NAME "org.croft.Machine1"
#define CROFT_MACHINED_PATH "/org/croft/Machine1"
#define CROFT_MACHINED_MANAGER CROFT_MACHINED_NAME ".Manager"

/* The bus lets a connection wait for 128 replies. No sandbox or owner may take them all. */
#define CROFT_MACHINED_CALLS_MAX 112
#define CROFT_MACHINED_OWNER_CALLS_MAX 48
#define CROFT_MACHINED_SUBJECT_CALLS_MAX 8
#define CROFT_MACHINED_WAITING_MAX 1024
/* For a turn, and again for the reply, which may wait for a boot. */
#define CROFT_MACHINED_CALL_SECONDS 300

typedef struct CroftMachined CroftMachined;

CroftMachined *croft_machined_new(GDBusConnection *bus);
void croft_machined_free(CroftMachined *machined);

/* Fails all calls, now and from now on. */
void croft_machined_cancel(CroftMachined *machined);

/* The owner that a reply has given for @subject, or NULL. */
char *croft_machined_recall_owner(CroftMachined *machined, const char *subject);

typedef struct {
    int stream;
    int card; /* what the reply has as "socket", or -1 */
} CroftMachinedFds;

/*
 * @parameters, which may be floating, start with a string that names the call's subject. Returns
 * the a{sv} that ends the reply; with @fds, a stream comes before it. The wait for a turn ends if
 * the peer of @socket (or -1) leaves.
 */
GVariant *croft_machined_call(CroftMachined *machined, const char *method, GVariant *parameters,
                              int socket, CroftMachinedFds *fds, GError **error);
