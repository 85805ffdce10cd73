/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A stream into a guest (docs/channel.md). It fails when the request's client disconnects. */
#pragma once

#include "channel/stream.h"
#include "gateway/http/request.h"

/* How much input is buffered for the guest before its source is made to wait. */
#define CROFT_GUEST_BACKLOG_MAX (128 * 1024)

typedef struct {
    CroftHttpRequest *request;
    int socket;
    int client;
    short hangup_events; /* as in CroftHttpRequest */
    const gint *revoked; /* the request's, for a command that outlives its client; or NULL */
    GByteArray *input, *output;
    GByteArray *unwritten; /* libsoup's chunks are too small to be records */
    CroftDecoder *decoder;
    gboolean closed;
    CroftRecord *early_end; /* one that came while we were sending */
} CroftGuestStream;

/* These pass on the request's fields. A floating @argv is consumed. */
CroftGuestStream *croft_guest_stream_exec(CroftHttpRequest *request, GVariant *argv,
                                          GError **error);
CroftGuestStream *croft_guest_stream_open(CroftHttpRequest *request, const char *operation,
                                          GError **error);
CroftGuestStream *croft_guest_stream_tunnel(CroftHttpRequest *request, const char *operation,
                                            GError **error);
/* Takes @socket. */
CroftGuestStream *croft_guest_stream_new(CroftHttpRequest *request, int socket);
void croft_guest_stream_free(CroftGuestStream *guest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftGuestStream, croft_guest_stream_free)

void croft_guest_stream_queue(CroftGuestStream *guest, CroftRecordType type, const void *payload,
                              gsize size);

/* Waits until the queue is sent. Fails if the guest ends the stream with an error meanwhile. */
CROFT_MUST_USE gboolean croft_guest_stream_flush(CroftGuestStream *guest, GError **error);

/*
 * Waits for a record, sending the queue meanwhile. Gives NULL after @timeout_ms, unless that is -1.
 * An END that carries an error, and a stream that is cut, are failures.
 */
CROFT_MUST_USE gboolean croft_guest_stream_poll(CroftGuestStream *guest, int timeout_ms,
                                                CroftRecord **record, GError **error);

/* The next record, however long it takes; and the END, skipping what precedes it. */
CroftRecord *croft_guest_stream_next(CroftGuestStream *guest, GError **error);
CroftRecord *croft_guest_stream_finish(CroftGuestStream *guest, GError **error);

/* Sends an upload's bytes in large records. The second returns the guest's END. */
CROFT_MUST_USE gboolean croft_guest_stream_write(CroftGuestStream *guest, const void *data,
                                                 gsize size, GError **error);
CroftRecord *croft_guest_stream_end_writing(CroftGuestStream *guest, GError **error);

/* A download's next bytes, which are empty at its end. */
GBytes *croft_guest_stream_read(CroftGuestStream *guest, GError **error);

/* Returns the INFO record that a reply must begin with. */
CroftRecord *croft_guest_stream_expect_info(CroftGuestStream *guest, GError **error);
