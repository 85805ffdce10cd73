/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Bridges a WebSocket and a stream into a guest. Each side is read only while the other has little
 * queued, so memory use stays flat whichever is slow.
 */
#pragma once

#include "api/limits.h"
#include "common/websocket.h"
#include "gateway/backend/guest-stream.h"
#include "gateway/http/params.h"

#define CROFT_WS_BRIDGE_PING_SECONDS 15

typedef struct CroftWsBridge CroftWsBridge;

struct CroftWsBridge {
    CroftHttpRequest *request;
    gboolean (*take_message)(CroftWsBridge *bridge, const CroftWebsocketMessage *message,
                             GError **error);
    gboolean (*take_record)(CroftWsBridge *bridge, const CroftRecord *record, GError **error);
    int idle_timeout_seconds; /* for a client that answers no ping; 0 is none */
    CroftGuestStream *guest;  /* taken; it may be NULL until a message opens it */
    gboolean input_ended;
    gboolean ended;

    CroftWebsocket *websocket;
    gboolean client_is_done;
    gint64 heard_at, pinged_at;
};

/* Fails, with @advice, unless the request asks for a WebSocket. */
CROFT_MUST_USE gboolean croft_ws_bridge_check(CroftHttpRequest *request, const char *advice,
                                              GError **error);

/* Switches protocols. @run_websocket should then call croft_ws_bridge_run(). */
void croft_ws_bridge_accept(CroftHttpRequest *request,
                            void (*run_websocket)(CroftHttpRequest *request));

/* Runs until a callback fails or sets bridge->ended, or the client disconnects. */
void croft_ws_bridge_run(CroftWsBridge *bridge);

/* Sends {"type": @type} with the members of @object, which may be NULL or floating. */
void croft_ws_bridge_send_json(CroftWsBridge *bridge, const char *type, GVariant *object);

/* A text message's members, which must be among @known. */
CROFT_MUST_USE gboolean croft_ws_bridge_read_fields(GVariantDict *fields, const CroftParam *known,
                                                    const CroftWebsocketMessage *message,
                                                    GError **error);

/* These forward a binary message to the guest, and the end of the input. */
CROFT_MUST_USE gboolean croft_ws_bridge_pass_input(CroftWsBridge *bridge,
                                                   const CroftWebsocketMessage *message,
                                                   GError **error);
void croft_ws_bridge_end_input(CroftWsBridge *bridge);
