/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Secrets that stay outside: a guest's request gets its key here, on its way to the upstream. */
#pragma once

#include "proxy/proxy.h"

#define CROFT_SECRETS_HEAD_SECONDS 30
/* While it sends its body, or does not read the reply. */
#define CROFT_SECRETS_GUEST_SILENCE_SECONDS 300
#define CROFT_SECRETS_LOGGED_PATH_MAX 200

/* A CroftServeFunc, for a link's connection. */
void croft_secrets_serve(gpointer proxy, int socket);

/* StoreSecret and KeepSecrets. */
GVariant *croft_secrets_store(CroftProxy *proxy, CroftCall *call, GError **error);
GVariant *croft_secrets_keep(CroftProxy *proxy, CroftCall *call, GError **error);
