/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Tracks what croft-machined has authorized. When an authorization is revoked, its socket is shut
 * down. Thread-safe.
 */
#pragma once

#include "proxy/access/authorizer.h"

typedef struct CroftAuthorizations CroftAuthorizations;
typedef struct CroftAuthorization CroftAuthorization;

CroftAuthorizations *croft_authorizations_new(CroftAuthorizer *authorizer, GError **error);
void croft_authorizations_free(CroftAuthorizations *authorizations);

/*
 * Counts the signals so far. Read it before calling croft-machined, so that a revocation which
 * overtakes the reply is noticed.
 */
guint64 croft_authorizations_generation(CroftAuthorizations *authorizations);

/*
 * @decision is the reply, with "id" and "sandbox". If a signal may have been missed, @method (a
 * constant) is called with @parameters to check again. Free the authorization before closing
 * @socket.
 */
CroftAuthorization *croft_authorization_new(CroftAuthorizations *authorizations, guint64 generation,
                                            GVariant *decision, const char *method,
                                            GVariant *parameters, int socket);
void croft_authorization_free(CroftAuthorization *authorization);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftAuthorization, croft_authorization_free)

gboolean croft_authorization_is_revoked(CroftAuthorization *authorization);

/*
 * Moves the authorization to another socket, or to none (-1). Returns FALSE, and leaves it without
 * a socket, if it was revoked or must be checked again, as after a suspend.
 */
gboolean croft_authorization_transfer(CroftAuthorization *authorization, int socket);
