/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The open requests: whom each counts against, and which key it rests on. Any thread may call. */
#pragma once

#include "gateway/request.h"

CroftLedger *croft_ledger_new(void);
void croft_ledger_free(CroftLedger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftLedger, croft_ledger_free)

/* Enters a request, or moves it to other shares. It stays as it was if one of those is full. */
CROFT_MUST_USE gboolean croft_ledger_charge(CroftRequest *request,
                                            const CroftShare shares[CROFT_REQUEST_SHARES],
                                            GError **error);
void croft_ledger_remove(CroftRequest *request);
gboolean croft_ledger_is_full(CroftLedger *ledger, const CroftShare *share);

/*
 * A key is judged between these two, so that a revocation cannot slip through. The second fails if
 * one came meanwhile; after it, one cuts the connection. @expires is in real time, or 0.
 */
void croft_ledger_propose_key(CroftRequest *request, const char *id);
CROFT_MUST_USE gboolean croft_ledger_confirm_key(CroftRequest *request, gint64 expires,
                                                 GError **error);
/* For a request that may revoke its own key, and must still be answered. */
void croft_ledger_forget_key(CroftRequest *request);

void croft_ledger_revoke(CroftLedger *ledger, const char *id);
void croft_ledger_revoke_expired(CroftLedger *ledger);

typedef struct {
    char *id, *key;
    const char *audience;
} CroftKeyInUse;

/* A CroftKeyInUse for each key that has open requests. */
GPtrArray *croft_ledger_list_keys(CroftLedger *ledger);

/* Waits up to @grace for the requests to end, then cuts the rest. */
void croft_ledger_end_all(CroftLedger *ledger, GTimeSpan grace);
