/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Adds a secret's key to a guest's request on its way to the upstream, so the guest never has it.
 */
#pragma once

#include "common/service.h"
#include "proxy/access/access.h"

#define CROFT_SECRETS_HEAD_SECONDS 30
/* While it sends its body, or does not read the reply. */
#define CROFT_SECRETS_GUEST_SILENCE_SECONDS 300
#define CROFT_SECRETS_LOGGED_PATH_MAX 200

/* A CroftServeFunc, for a link's connection. */
void croft_secrets_serve(gpointer access, int socket);

/* StoreSecret, ReadSecret and KeepSecrets. */
GVariant *croft_secrets_store(CroftCall *call, GError **error);
GVariant *croft_secrets_read(CroftCall *call, GError **error);
GVariant *croft_secrets_keep(CroftCall *call, GError **error);
