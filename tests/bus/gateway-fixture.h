/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The real croft-gatewayd on a private bus, with the test playing everyone around it: the client,
 * croft-machined and the guest. Tearing down fails on a leaked descriptor or a warning.
 */
#pragma once

#include "channel/stream.h"
#include "common/websocket.h"
#include "support/suite.h"

#define ID "0123456789abcdef0123"
#define SANDBOX_URL "/api/v1/sandboxes/" ID
#define SANDBOX_PATH "/org/croft/Machine1/sandbox/" ID
/* The key and its answer are the example of RFC 6455. */
#define UPGRADE                                                                                    \
    "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: "                         \
    "13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"

void gateway_up(void);
void gateway_down(void);
const char *gateway_root(void);

/* These act on the process that serves the current endpoint. */
void gateway_restart(void);
const char *gateway_pid(void);

/* "api", as each test begins, "edge" or "guest". */
void client_use_endpoint(const char *name);

/* The client. @start is "METHOD URL"; @headers are whole lines. Both return the socket. */
int client_connect(void);
int client_send_head(const char *start, const char *headers);
int client_request(const char *start, const char *body);
int client_request_with(const char *start, const char *headers, const char *body);
void client_send(int fd, const char *text);

/* Reads to the end and closes. The answer must have the status and hold @part; it is returned. */
const char *client_expect(int fd, guint status, const char *part);

/* Reads up to @end, and returns what it read. */
const char *client_await(int fd, const char *end);
/* Reads to the end, whatever comes, and closes. */
void client_expect_cut(int fd);

void client_expect_upgrade(int fd);
int client_open_websocket(const char *url);
void websocket_flush(int client, CroftWebsocket *websocket);
void websocket_say(int client, CroftWebsocket *websocket, const char *json);
void websocket_hear(int client, CroftWebsocket *websocket, CroftWebsocketKind kind,
                    const char *part);

/* croft-machined. The call's arguments, as GVariant prints them, must hold @part. */
GDBusMessage *machined_expect(const char *method, const char *part);
/* The same for a call that need not come from the gateway. A NULL @method is any. */
GDBusMessage *machined_expect_any(const char *method);
void machined_expect_nothing(void);
/* Waits for a call to AbandonRequest, which the others above skip, and returns its request id. */
char *machined_next_abandoned(void);

/* These take @call. @reply is a tuple in GVariant's syntax. */
void machined_reply(GDBusMessage *call, const char *reply);
void machined_fail(GDBusMessage *call, const char *error_name, const char *message);
int machined_reply_stream(GDBusMessage *call);

/* Leaves the bus without answering, and comes back. */
void machined_restart(void);
void machined_down(void);
void machined_emit(const char *interface, const char *signal, const char *arguments);

/* The guest. Fields are NAME, VALUE, ..., NULL. */
void guest_send(int fd, CroftRecordType type, const char *text);
void guest_send_fields(int fd, CroftRecordType type, ...) G_GNUC_NULL_TERMINATED;
CroftRecord *guest_expect(int fd, CroftRecordType type);

/* Reads DATA up to an EOF. Returns NULL if the stream is closed without one. */
GString *guest_read_input(int fd);

#define assert_holds(text, part)                                                                   \
    ck_assert_msg(strstr(text, part) != NULL, "no \"%s\" in: %.600s", part, text)
