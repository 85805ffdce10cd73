/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Closes the connections of revoked and expired keys. It runs in the default main context. */
#pragma once

#include "gateway/http/request.h"

typedef struct CroftRevocation CroftRevocation;

CroftRevocation *croft_revocation_new(CroftBackend *backend, CroftConnectionTable *connections);
void croft_revocation_free(CroftRevocation *revocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftRevocation, croft_revocation_free)
