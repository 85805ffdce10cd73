/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A response that becomes Server-Sent Events at its first notification. It is written straight to
 * the socket, since libsoup writes nothing while the handler blocks its thread. One thread at a
 * time may use it.
 */
#pragma once

#include "gateway/http/request.h"

typedef struct {
    CroftHttpRequest *request;
    GString *unsent; /* at first, the head */
    gboolean has_begun;
} CroftMcpStream;

/* Takes the response's headers as they are now. FALSE if the client does not accept events. */
gboolean croft_mcp_stream_init(CroftMcpStream *stream, CroftHttpRequest *request);
void croft_mcp_stream_clear(CroftMcpStream *stream);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftMcpStream, croft_mcp_stream_clear)

/* Both consume a floating @message. A client that does not read is disconnected. */
void croft_mcp_stream_send(CroftMcpStream *stream, GVariant *message);
void croft_mcp_stream_finish(CroftMcpStream *stream, GVariant *message);
