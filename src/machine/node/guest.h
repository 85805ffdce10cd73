/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Requests to a machine's guest, through its link. docs/channel.md has the operations. */
#pragma once

#include "channel/stream.h"
#include "machine/node/machine.h"

/* Errors that a guest caused, with the codes of CroftError. They are never retried. */
#define CROFT_GUEST_ERROR (croft_guest_error_quark())
GQuark croft_guest_error_quark(void);

/* For the owner. A guest's error is never retryable: it must not make clients retry. */
void croft_error_translate(GError *error);

/* How long a guest gets for a step that the host has decided on. */
#define CROFT_GUEST_SHORT_TIMEOUT (10 * G_TIME_SPAN_SECOND)

/* Gives a new machine's link the guest's channel. */
CROFT_MUST_USE gboolean croft_guest_attach(CroftMachine *machine, GError **error);

/* Returns a stream on which @request was accepted, or -1. It restarts a link that has died. */
CROFT_MUST_USE int croft_guest_open_stream(CroftMachine *machine, const GByteArray *request,
                                           GError **error);

/* The next record. The wait ends when the service or the caller leaves. */
CroftRecord *croft_guest_receive(CroftHost *host, int stream, gint64 deadline, GError **error);

/* Sends @request, runs the machine so that the guest finds it waiting, and returns the stream. */
CROFT_MUST_USE int croft_guest_run_with(CroftMachine *machine, const GByteArray *request,
                                        GError **error);

/* Waits for the end of what was asked on @stream, and asks again if the link died meanwhile. */
CROFT_MUST_USE gboolean croft_guest_await_end(CroftMachine *machine, int stream,
                                              const GByteArray *request, GError **error);

/* Opens a stream, and waits for its end. */
CROFT_MUST_USE gboolean croft_guest_call(CroftMachine *machine, const GByteArray *request,
                                         GError **error);

/* Takes @stream, and waits for its end on another thread. */
CROFT_MUST_USE gboolean croft_guest_watch(CroftMachine *machine, int stream, GError **error);

/* Opens without waiting for the guest, which takes requests in order. */
CROFT_MUST_USE gboolean croft_guest_send(CroftMachine *machine, const GByteArray *request,
                                         GError **error);

/* For a request that the link itself acts on. It does not restart the link. */
CROFT_MUST_USE gboolean croft_guest_send_to_link(CroftMachine *machine, const GByteArray *request,
                                                 GError **error);

CROFT_MUST_USE gboolean croft_guest_await_boot(CroftMachine *machine, GError **error);
CROFT_MUST_USE gboolean croft_guest_freeze(CroftMachine *machine, gboolean sync, GError **error);

/*
 * These two wait for CROFT_GUEST_SHORT_TIMEOUT. The freeze is one with a sync, and is given up when
 * the guest has taken @growth_max more bytes of memory, unless that is 0.
 */
CROFT_MUST_USE gboolean croft_guest_freeze_soon(CroftMachine *machine, gint64 growth_max,
                                                GError **error);
gboolean croft_guest_answers(CroftMachine *machine);

/* Runs a machine that may be paused or frozen, and sets its clock. */
CROFT_MUST_USE gboolean croft_guest_continue(CroftMachine *machine, GError **error);

/* The same, without waiting for the guest. */
CROFT_MUST_USE gboolean croft_guest_continue_nowait(CroftMachine *machine, GError **error);

/* Ends all streams. */
void croft_guest_close_streams(CroftMachine *machine);

/* Shuts the guest down in order and, if it will not, ends it. Fails only if it is interrupted. */
CROFT_MUST_USE gboolean croft_guest_shut_down(CroftMachine *machine, gboolean soon, GError **error);

typedef struct {
    gint64 streams;
    gint64 jobs;
    GTimeSpan idle; /* since either was above 0 */
} CroftGuestActivity;

CROFT_MUST_USE gboolean croft_guest_get_activity(CroftMachine *machine,
                                                 CroftGuestActivity *activity, GError **error);
