/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One request from croft-snapshotd, with its descriptors and its answer. */
#pragma once

#include "job/chain.h"
#include "job/message.h"

/* How long the other end of an archive or a stream may do nothing. */
#define CROFT_JOB_STALL_SECONDS 600

typedef struct {
    int socket;
    GVariant *request;
    GUnixFDList *fds;
    GVariantDict result;
    gint answered;
} CroftJob;

/* The descriptor at @index of the request's field @name, borrowed, or -1. */
int croft_job_fd(CroftJob *job, const char *name, gsize index);

/* The same as a file to fill, within the request's reserve. */
CroftOutput croft_job_output(CroftJob *job, const char *name, gsize index);

/* The disk that the request gives as layers, base and size. */
CroftChain *croft_job_chain(CroftJob *job, GError **error);

/* Sends the result so far, and replaces the request and its descriptors with the next. */
CROFT_MUST_USE gboolean croft_job_ask(CroftJob *job, GError **error);

/* Sends the result, or @error. From then on the job no longer ends with croft-snapshotd. */
void croft_job_answer(CroftJob *job, GError *error);

/* Both wait for a descriptor of any kind and mode. Reading gives 0 at the end, and -1 on failure.
 */
gssize croft_job_read(int fd, void *bytes, gsize length, GError **error);
CROFT_MUST_USE gboolean croft_job_write(int fd, const void *bytes, gsize length, GError **error);
