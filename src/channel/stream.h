/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The host's side of a stream: building records, and moving them over a socket. */
#pragma once

#include "channel/record.h"
#include "common/error.h"

/* Deadlines are in g_get_monotonic_time(). */
#define CROFT_NO_DEADLINE G_MAXINT64

/* A checked record. Read its fields with croft_fields_get(record->fields, ...) and the like. */
typedef struct {
    CroftRecordType type;
    GBytes *payload;
    CroftFields fields; /* the payload's bytes, whatever the type */
} CroftRecord;

void croft_record_free(CroftRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftRecord, croft_record_free)

/* Fields are built in a GByteArray. */
void croft_fields_add(GByteArray *fields, const char *name, const char *value);
void croft_fields_add_bytes(GByteArray *fields, const char *name, const void *value, gsize size);
void croft_fields_add_number(GByteArray *fields, const char *name, gint64 value);
/* Adds nothing for FALSE. */
void croft_fields_add_flag(GByteArray *fields, const char *name, gboolean value);

/* New fields that start with op=@operation. */
GByteArray *croft_request_new(const char *operation);

/* Appends the encoded record. Long DATA or STDERR becomes several; the rest must fit its limit. */
void croft_record_append(GByteArray *out, CroftRecordType type, const void *payload, gsize size);

/*
 * FALSE with the error that an END carries; TRUE for any other record. The message is made fit to
 * show. "detached" becomes CROFT_ERROR_UNAVAILABLE. A guest cannot claim codes that speak for the
 * host, such as unauthorized or capacity_exceeded: they become internal.
 */
CROFT_MUST_USE gboolean croft_record_check_end(const CroftRecord *record, GError **error);

/*
 * These wait, whether or not the socket is blocking. A missed deadline is CROFT_ERROR_UNAVAILABLE,
 * a closed socket CROFT_ERROR_INTERRUPTED. After a failed send there may still be an END to read.
 * @passed_fd, unless it is -1, goes along as SCM_RIGHTS. Receiving never reads past the record.
 */
CROFT_MUST_USE gboolean croft_record_send(int fd, CroftRecordType type, const void *payload,
                                          gsize size, int passed_fd, gint64 deadline,
                                          GError **error);
CroftRecord *croft_record_receive(int fd, gint64 deadline, GError **error);

/*
 * Connects to a link, sends the request and reads ACCEPTED, which precedes every answer, also to
 * link.* operations. Returns a blocking socket, or -1.
 */
CROFT_MUST_USE int croft_stream_open(const char *socket_path, const GByteArray *request,
                                     int passed_fd, gint64 deadline, GError **error);

/* The same, then reads up to the END and returns it, unless it carries an error. */
CroftRecord *croft_stream_call(const char *socket_path, const GByteArray *request, int passed_fd,
                               gint64 deadline, GError **error);

/* For main loops: feed it what was read, then take records until there is none. */
typedef struct CroftDecoder CroftDecoder;

CroftDecoder *croft_decoder_new(void);
void croft_decoder_free(CroftDecoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftDecoder, croft_decoder_free)

void croft_decoder_feed(CroftDecoder *decoder, const void *data, gsize size);

/* Sets @record to NULL when more bytes are needed. FALSE, for good, on malformed input. */
CROFT_MUST_USE gboolean croft_decoder_next(CroftDecoder *decoder, CroftRecord **record,
                                           GError **error);
