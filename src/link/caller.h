/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One connection on the host's side of the link: its socket, its buffers, and how it ends. */
#pragma once

#include "link/state.h"

#define CALLER_READ_SIZE (2 * CROFT_FRAME_MAX)

Caller *croft_caller_new(int fd, int64_t now);
void croft_caller_free(Caller *caller);

/* A stream of the link's own. Write its request's fields to its input, and then start it. */
Caller *croft_own_caller_new(Link *link, CallerKind kind, const CroftHostService *service, int fd);
void croft_own_caller_start(Link *link, Caller *caller);

bool croft_caller_wants_input(const Caller *caller);
void croft_caller_read(Link *link, Caller *caller);
/* Whether a record's header is at the head of the input. A bad one ends the stream. */
bool croft_caller_peek_header(Link *link, Caller *caller, CroftRecordType *type, size_t *size);
/* Drops the header if the whole payload has arrived. A bad one ends the stream. */
bool croft_caller_take_record(Link *link, Caller *caller, CroftRecordType type, size_t size);
/* Moves @size bytes of its input to the channel, as one frame. */
void croft_caller_forward(Link *link, Caller *caller, unsigned type, size_t size);

/* Queues a record for the caller. */
void croft_caller_send(Caller *caller, CroftRecordType type, const void *payload, size_t size);

/* These reset the stream in the agent, if it is open there. All but the first queue an END. */
void croft_caller_leave(Link *link, Caller *caller);
void croft_caller_end(Link *link, Caller *caller, CroftFields result);
void croft_caller_fail(Link *link, Caller *caller, const char *code, const char *message);
/* @problem completes "The link was sent". */
void croft_caller_refuse(Link *link, Caller *caller, const char *problem);
/* Fails every caller in @state. */
void croft_callers_fail(Link *link, CallerState state, const char *code, const char *message);
