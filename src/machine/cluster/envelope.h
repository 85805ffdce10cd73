/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A remote call and its reply, as D-Bus messages on a connection between two hosts. Each carries
 * one a{sv} in GVariant's own form, which GDBus need not expand and which has every type.
 */
#pragma once

#include "machine/base/operation.h"

#define CROFT_ENVELOPE_BYTES_MAX (96 << 20)
/* Its number is the version of these messages. */
#define CROFT_ENVELOPE_INTERFACE "org.croft.Remote1"
#define CROFT_ENVELOPE_CALL "Call"
/* Its body is the serial number of a call whose caller has left. */
#define CROFT_ENVELOPE_ABANDON "Abandon"

typedef struct {
    char *operation; /* NULL in a reply */
    GVariant *body;  /* the arguments, or the result */
    char *token;     /* of a stream that is on offer, or NULL */
    CroftActor actor;
} CroftEnvelope;

void croft_envelope_clear(CroftEnvelope *envelope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftEnvelope, croft_envelope_clear)

CROFT_MUST_USE gboolean croft_envelope_pack(const CroftEnvelope *envelope, GDBusMessage *message,
                                            GError **error);
CROFT_MUST_USE gboolean croft_envelope_unpack(CroftEnvelope *envelope, GDBusMessage *message,
                                              GError **error);

/* Takes @socket. Messages are not read before g_dbus_connection_start_message_processing(). */
GDBusConnection *croft_envelope_connect(int socket, GError **error);
