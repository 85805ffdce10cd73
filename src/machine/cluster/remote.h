/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Calls to another host's croft-machined. Arguments and results are a{sv} and keep their types.
 * Hosts one release apart must understand each other, so ignore a member that is unknown, and
 * give an operation a new name when it changes its meaning.
 *
 * UNAVAILABLE means that the call was not sent, and INTERRUPTED that its outcome is unknown. An
 * operation that the other host lacks is METHOD_NOT_ALLOWED.
 */
#pragma once

#include "machine/cluster/remote-handler.h"

#define CROFT_REMOTE_TIMEOUT (10 * G_TIME_SPAN_SECOND)
/* For as long as that host is up and the caller waits. */
#define CROFT_REMOTE_NO_TIMEOUT (-1)

typedef struct {
    const char *operation;
    GVariant *arguments; /* or NULL; a floating one is consumed */
    GTimeSpan timeout;   /* 0 is CROFT_REMOTE_TIMEOUT */
    const int *stream;   /* a socket for the handler, or NULL. The caller still closes it */
    int *reply_stream;   /* or NULL; gets the handler's socket, or -1 */
} CroftRemoteRequest;

/* The handler's operation has the caller's actor. @target may be this host. */
GVariant *croft_remote_call(CroftHost *host, const char *target, const CroftRemoteRequest *request,
                            GError **error);

typedef struct {
    char *host;
    GVariant *result; /* or NULL, with an error */
    GError *error;
} CroftRemoteAnswer;

void croft_remote_answer_free(CroftRemoteAnswer *answer);

/* Calls every member at once, this one too. Returns a CroftRemoteAnswer for each, by name. */
GPtrArray *croft_remote_call_all(CroftHost *host, const CroftRemoteRequest *request);

/* Calls every other member that is up, and does not wait. */
void croft_remote_notify_all(CroftHost *host, const char *operation, GVariant *arguments);
