/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Another of Croft's services, as its caller sees it. Every call blocks. */
#pragma once

#include <gio/gunixfdlist.h>

#include "common/error.h"

typedef struct CroftPeer CroftPeer;

/* @program names it in errors.  Its object path and interface follow from @bus_name. */
CroftPeer *croft_peer_new(const char *program, const char *bus_name, int timeout_ms,
                          GError **error);
void croft_peer_free(CroftPeer *peer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftPeer, croft_peer_free)

/* @fd, unless it is -1, is handle 0. */
GVariant *croft_peer_call_once(CroftPeer *peer, const char *method, GVariant *parameters,
                               const char *reply_type, int fd, GUnixFDList **reply_fds,
                               GError **error);

/* For calls that can be repeated, so that the death of the service fails nothing. */
GVariant *croft_peer_call(CroftPeer *peer, const char *method, GVariant *parameters,
                          const char *reply_type, GError **error);
/* The same, for a method that returns one value of @type. */
GVariant *croft_peer_get(CroftPeer *peer, const char *method, GVariant *parameters,
                         const char *type, GError **error);
/* The same, for a method that returns nothing. */
CROFT_MUST_USE gboolean croft_peer_do(CroftPeer *peer, const char *method, GVariant *parameters,
                                      GError **error);
