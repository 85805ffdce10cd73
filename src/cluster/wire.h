/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Frames between hosts: a type in one byte, a length in three, and the bytes. */
#pragma once

#include "common/error.h"

#define CROFT_WIRE_VERSION 1
#define CROFT_WIRE_FRAME_MAX (64 * 1024)
#define CROFT_WIRE_HEAD 4

typedef enum {
    CROFT_WIRE_MESSAGE = 'M', /* a JSON object */
    CROFT_WIRE_DATA = 'D',
    CROFT_WIRE_END = 'E',   /* no more data comes this way */
    CROFT_WIRE_CLOSE = 'C', /* the sender's end is closed. After one each way, a message follows */
} CroftWireType;

typedef struct {
    CroftWireType type;
    gsize length;
    char head[CROFT_WIRE_HEAD];
    char bytes[CROFT_WIRE_FRAME_MAX];
} CroftWireFrame;

CROFT_MUST_USE gboolean croft_wire_write(GIOStream *stream, CroftWireFrame *frame,
                                         GCancellable *cancellable, GError **error);
CROFT_MUST_USE gboolean croft_wire_read(GIOStream *stream, CroftWireFrame *frame,
                                        GCancellable *cancellable, GError **error);

/* Both take an a{sv}; a floating one is consumed. */
CROFT_MUST_USE gboolean croft_wire_send(GIOStream *stream, GVariant *message, GError **error);
GVariant *croft_wire_receive(GIOStream *stream, GError **error);

/*
 * Sends a message with "version" and "open": @kind added, and returns the answer. One that has
 * "error" and "message" is returned as that error.
 */
GVariant *croft_wire_ask(GIOStream *stream, const char *kind, GVariant *request, GError **error);
