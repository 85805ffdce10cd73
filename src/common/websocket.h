/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * WebSocket frames (RFC 6455) after the handshake, for both ends. libsoup's connection cannot stop
 * reading, and bounds neither its queue nor a fragmented message; here the owner moves the bytes
 * in and out of two buffers, and so decides the pace.
 */
#pragma once

#include "api/limits.h"
#include "common/error.h"

/* Stop reading a source while this much of it waits in @output. */
#define CROFT_WEBSOCKET_BACKLOG_MAX (256 * 1024)

typedef enum {
    CROFT_WEBSOCKET_NONE = 0,
    CROFT_WEBSOCKET_TEXT = 1,
    CROFT_WEBSOCKET_BINARY = 2,
    CROFT_WEBSOCKET_CLOSE = 8,
    CROFT_WEBSOCKET_PING = 9,
    CROFT_WEBSOCKET_PONG = 10,
} CroftWebsocketKind;

typedef struct {
    GByteArray *input;  /* append what arrives */
    GByteArray *output; /* send and remove */

    gboolean is_client;
    gsize input_used;
    GByteArray *fragments;
    CroftWebsocketKind fragments_kind;
} CroftWebsocket;

/* The bytes are good until the next croft_websocket_next(), or until @input is changed. */
typedef struct {
    CroftWebsocketKind kind;
    const guint8 *data;
    gsize size;
} CroftWebsocketMessage;

CroftWebsocket *croft_websocket_new(gboolean is_client);
void croft_websocket_free(CroftWebsocket *websocket);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftWebsocket, croft_websocket_free)

void croft_websocket_queue(CroftWebsocket *websocket, CroftWebsocketKind kind, const void *data,
                           gsize size);

/* A binary message of one byte, @tag, and then @data. */
void croft_websocket_queue_tagged(CroftWebsocket *websocket, guint8 tag, const void *data,
                                  gsize size);

/* A text message. A floating @value is consumed. */
void croft_websocket_queue_json(CroftWebsocket *websocket, GVariant *value);
void croft_websocket_queue_close(CroftWebsocket *websocket, guint16 code);

/* Gives a TEXT, BINARY or CLOSE message, or NONE when more input is needed. Pings are answered. */
CROFT_MUST_USE gboolean croft_websocket_next(CroftWebsocket *websocket,
                                             CroftWebsocketMessage *message, GError **error);
