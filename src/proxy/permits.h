/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What croft-machined has allowed, for as long as that holds. When a permit is revoked its socket
 * is shut down. Any thread may call.
 */
#pragma once

#include "proxy/machined.h"

typedef struct CroftPermits CroftPermits;
typedef struct CroftPermit CroftPermit;

CroftPermits *croft_permits_new(CroftMachined *machined, GError **error);
void croft_permits_free(CroftPermits *permits);

/* Take a mark before asking croft-machined, so that no news is missed while the reply travels. */
guint64 croft_permits_mark(CroftPermits *permits);

/*
 * @verdict has "id" and "sandbox". @method, a constant, is called with @parameters to ask again
 * when news may have been missed. Free the permit before closing @socket.
 */
CroftPermit *croft_permit_new(CroftPermits *permits, guint64 mark, GVariant *verdict,
                              const char *method, GVariant *parameters, int socket);
void croft_permit_free(CroftPermit *permit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftPermit, croft_permit_free)

gboolean croft_permit_is_revoked(CroftPermit *permit);

/*
 * Passes the permit to another socket, or to none (-1). FALSE, and then it has none, if
 * croft-machined would not be sure to give it now without waking the sandbox.
 */
gboolean croft_permit_pass(CroftPermit *permit, int socket);
