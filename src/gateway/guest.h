/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A stream into a guest (docs/channel.md), opened for a request and given up when its client
 * leaves.
 */
#pragma once

#include "channel/stream.h"
#include "gateway/request.h"

/* Input waits for the guest up to this much; then its source must wait too. */
#define CROFT_GUEST_BACKLOG_MAX (128 * 1024)

typedef struct {
    CroftRequest *request;
    int socket;
    int client;
    short departure;     /* as in CroftRequest */
    const gint *revoked; /* the request's, for a command that outlives its client; or NULL */
    GByteArray *input, *output;
    GByteArray *unwritten; /* libsoup's chunks are too small to be records */
    CroftDecoder *decoder;
    gboolean closed;
    CroftRecord *early_end; /* one that came while we were sending */
} CroftGuest;

/* These pass on the request's fields. A floating @argv is consumed. */
CroftGuest *croft_guest_exec(CroftRequest *request, GVariant *argv, GError **error);
CroftGuest *croft_guest_open(CroftRequest *request, const char *operation, GError **error);
CroftGuest *croft_guest_tunnel(CroftRequest *request, const char *operation, GError **error);
/* Takes @socket. */
CroftGuest *croft_guest_new(CroftRequest *request, int socket);
void croft_guest_free(CroftGuest *guest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftGuest, croft_guest_free)

void croft_guest_queue(CroftGuest *guest, CroftRecordType type, const void *payload, gsize size);

/* Waits until the queue is sent. Fails if the guest ends the stream with an error meanwhile. */
CROFT_MUST_USE gboolean croft_guest_flush(CroftGuest *guest, GError **error);

/*
 * Waits for a record, sending the queue meanwhile. Gives NULL after @timeout_ms, unless that is -1.
 * An END that carries an error, and a stream that is cut, are failures.
 */
CROFT_MUST_USE gboolean croft_guest_poll(CroftGuest *guest, int timeout_ms, CroftRecord **record,
                                         GError **error);

/* The next record, however long it takes; and the END, skipping what precedes it. */
CroftRecord *croft_guest_next(CroftGuest *guest, GError **error);
CroftRecord *croft_guest_finish(CroftGuest *guest, GError **error);

/* Sends an upload's bytes in large records. Ending it gives the END. */
CROFT_MUST_USE gboolean croft_guest_write(CroftGuest *guest, const void *data, gsize size,
                                          GError **error);
CroftRecord *croft_guest_end_writing(CroftGuest *guest, GError **error);

/* A download's next bytes, which are empty at its end. */
GBytes *croft_guest_read(CroftGuest *guest, GError **error);

/* The INFO that an answer must begin with. */
CroftRecord *croft_guest_expect_info(CroftGuest *guest, GError **error);

/* These add a record's fields to an a{sv}, in the API's types. */
void croft_guest_add_result(GVariantBuilder *object, const CroftRecord *end);
void croft_guest_add_number(GVariantBuilder *object, const CroftRecord *record, const char *name);
/* Nothing, if the record lacks it. */
void croft_guest_add_text(GVariantBuilder *object, const CroftRecord *record, const char *name);
void croft_guest_add_time(GVariantBuilder *object, const CroftRecord *record, const char *name);
