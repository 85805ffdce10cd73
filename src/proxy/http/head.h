/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The head of an HTTP/1.0 or HTTP/1.1 message, parsed by http-parser. libsoup's parser reorders
 * headers and skips lines that it cannot read; a proxy must keep the order and refuse the message.
 */
#pragma once

#include <glib.h>

#define CROFT_HEAD_BYTES_MAX (64 * 1024)
#define CROFT_HEAD_HEADERS_MAX 300
/* How many 1xx responses may precede the final one. */
#define CROFT_HEAD_INTERIM_MAX 16

typedef enum {
    CROFT_HEAD_REQUEST,
    CROFT_HEAD_RESPONSE,
} CroftHeadKind;

typedef struct {
    char *name;
    char *value;
} CroftHeader;

typedef struct {
    char *method, *target; /* of a request, as they were sent; NULL in a response */
    guint status;          /* of a response */
    char *reason;
    gboolean is_http_1_1;
    GPtrArray *headers; /* of CroftHeader, in their order */
} CroftHead;

/* How many bytes are a whole head, or 0. An earlier call found none in the first @searched. */
gsize croft_head_measure(const guint8 *bytes, gsize size, gsize searched);

/* @size is as measured. NULL if it is malformed or too large. Lines may end in LF alone. */
CroftHead *croft_head_parse(CroftHeadKind kind, const guint8 *bytes, gsize size);

/* Without a start line or headers. */
CroftHead *croft_head_new(void);
void croft_head_free(CroftHead *head);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftHead, croft_head_free)

/* Reads a request's head from a socket, and leaves in @rest what followed. NULL if none comes. */
CroftHead *croft_head_receive(int socket, GByteArray *rest, gint64 deadline);

/* Whether a response with this status has no body, whatever its headers say. */
gboolean croft_head_status_is_bodiless(const CroftHead *head);

gboolean croft_header_is(const CroftHeader *header, const char *name);

/* The first value of that name, or NULL. */
const char *croft_head_get(const CroftHead *head, const char *name);

/* Whether a header of that name has @word in its comma-separated list. */
gboolean croft_head_lists(const CroftHead *head, const char *name, const char *word);

void croft_head_add(CroftHead *head, const char *name, const char *value);
void croft_head_remove(CroftHead *head, const char *name);

/* Gives each header of that name the value that @edit returns, or removes it for NULL. */
typedef char *(*CroftHeaderEdit)(const char *value, gpointer data);
void croft_head_edit(CroftHead *head, const char *name, CroftHeaderEdit edit, gpointer data);

/* The start line, without a reason or a line end. */
char *croft_head_format_start(const CroftHead *head);

void croft_head_write(const CroftHead *head, GByteArray *out);
