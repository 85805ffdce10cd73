/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A TLS connection between two hosts, and the table of all that are open. */
#pragma once

#include "common/error.h"

#define CROFT_CONNECTIONS_MAX 4096
/* Of those, how many may not yet have shown a member's certificate, from one address and from all.
 */
#define CROFT_UNKNOWN_PER_ADDRESS_MAX 128
#define CROFT_UNKNOWN_MAX 1024

typedef struct {
    GTlsCertificate *identity;
    GTlsDatabase *authority;
} CroftCredentials;

typedef struct {
    GSocket *socket;
    GIOStream *stream;
    GCancellable *broken;
    /* The table's own. */
    char *host, *address;
    gint64 since;
    gboolean is_idle;
} CroftConnection;

/* Checks that the other end has @host's certificate. */
CroftConnection *croft_connection_open(const CroftCredentials *credentials, const char *host,
                                       const char *address, GError **error);

/* Counts it, or returns NULL if there are too many. This does not wait. */
CroftConnection *croft_connection_admit(const CroftCredentials *credentials,
                                        GSocketConnection *accepted);

/* Whether an admitted one has shown @host's certificate. Until it has, it is closed after a while.
 */
gboolean croft_connection_identify(CroftConnection *connection, const char *host);

void croft_connection_free(CroftConnection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftConnection, croft_connection_free)

/* Keeps one that was opened here for the next use, and takes it back. That may return NULL. */
void croft_connection_put_idle(CroftConnection *connection);
CroftConnection *croft_connections_take_idle(const char *host);

/* Ends those to @host or, for NULL, all. */
void croft_connections_cut(const char *host);

/* Ends those that are dead, or have been idle or unknown for too long. Call it every second. */
void croft_connections_sweep(void);
