/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A WebSocket joined to a stream into a guest. Each side is read only while the other has little
 * waiting, so memory stays flat whichever is slow.
 */
#pragma once

#include "common/websocket.h"
#include "gateway/guest.h"

#define CROFT_DIALOGUE_PING_SECONDS 15
/* For the message that opens the stream, where one does. */
#define CROFT_DIALOGUE_START_SECONDS 30

typedef struct CroftDialogue CroftDialogue;

struct CroftDialogue {
    CroftRequest *request;
    gboolean (*take_message)(CroftDialogue *dialogue, const CroftWebsocketMessage *message,
                             GError **error);
    gboolean (*take_record)(CroftDialogue *dialogue, const CroftRecord *record, GError **error);
    int patience_seconds; /* for a client that shows no sign of life; 0 is without end */
    CroftGuest *guest;    /* taken; it may be NULL until a message opens it */
    gboolean input_ended;
    gboolean ended;

    CroftWebsocket *websocket;
    gboolean client_is_done;
    gint64 heard_at, pinged_at;
};

/* Fails, with @advice, unless the request asks for a WebSocket. */
CROFT_MUST_USE gboolean croft_dialogue_check(CroftRequest *request, const char *advice,
                                             GError **error);

/* Switches protocols. @converse should then call croft_dialogue_run(). */
void croft_dialogue_accept(CroftRequest *request, void (*converse)(CroftRequest *request));

/* Goes on until one of the two functions ends it or fails, or the client leaves. */
void croft_dialogue_run(CroftDialogue *dialogue);

/* Sends {"type": @type} with the members of @object, which may be NULL or floating. */
void croft_dialogue_say(CroftDialogue *dialogue, const char *type, GVariant *object);

/* A text message's members, which must be among @known. */
CROFT_MUST_USE gboolean croft_dialogue_read_fields(GVariantDict *fields, const char *known,
                                                   const CroftWebsocketMessage *message,
                                                   GError **error);

/* These pass on a binary message, and the end of those. */
CROFT_MUST_USE gboolean croft_dialogue_pass_input(CroftDialogue *dialogue,
                                                  const CroftWebsocketMessage *message,
                                                  GError **error);
void croft_dialogue_end_input(CroftDialogue *dialogue);
