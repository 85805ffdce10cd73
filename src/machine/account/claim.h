/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Idempotent commands. The gateway claims one, runs it, and reports the result, since only it sees
 * the output.
 */
#pragma once

#include "api/limits.h"
#include "machine/account/idempotency.h"
#include "machine/cluster/remote.h"

#define CROFT_CLAIM_LENGTH 32

/* A name for @sender, a connection to this host's bus, that tells it from those on any other. */
char *croft_claim_name_holder(CroftHost *host, const char *sender);

/* A floating a{sv}, as BeginExec gives it. @sender is the caller's name, of either kind. */
GVariant *croft_claim_begin(CroftIdempotency *idempotency, const char *claim, const char *sender,
                            GError **error);

CROFT_MUST_USE gboolean croft_claim_finish(CroftHost *host, const char *claim, const char *sender,
                                           GVariant *result, GError **error);

/* Tells the other hosts which holders are this one's. */
void croft_claim_describe_host(CroftHost *host, GVariantDict *status);

#define CROFT_CLAIM_ASK_HOLDER "accounts.holder"
GVariant *croft_claim_handle_holder(CroftRemoteCall *call, GError **error);
