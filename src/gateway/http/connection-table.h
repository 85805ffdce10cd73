/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The open connections, with the limit groups and the key of each. Thread-safe. */
#pragma once

#include "gateway/http/request.h"

CroftConnectionTable *croft_connection_table_new(void);
void croft_connection_table_free(CroftConnectionTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftConnectionTable, croft_connection_table_free)

/* Adds a request, or moves it to other groups. If one of those is full, nothing changes. */
CROFT_MUST_USE gboolean croft_connection_table_charge(
    CroftHttpRequest *request, const CroftLimitGroup groups[CROFT_LIMIT_GROUPS], GError **error);
void croft_connection_table_remove(CroftHttpRequest *request);
gboolean croft_connection_table_is_full(CroftConnectionTable *table, const CroftLimitGroup *group);

/*
 * Call these before and after verifying a key, so that no revocation is missed. The second fails if
 * the key was revoked in between; a later revocation closes the connection. @expires is in real
 * time, or 0.
 */
void croft_connection_table_propose_key(CroftHttpRequest *request, const char *id);
CROFT_MUST_USE gboolean croft_connection_table_confirm_key(CroftHttpRequest *request,
                                                           gint64 expires, GError **error);
/* For a request that may revoke its own key, and must still be answered. */
void croft_connection_table_forget_key(CroftHttpRequest *request);

void croft_connection_table_revoke(CroftConnectionTable *table, const char *id);
void croft_connection_table_revoke_expired(CroftConnectionTable *table);

typedef struct {
    char *id, *key;
    const char *audience;
} CroftKeyInUse;

/* A CroftKeyInUse for each key that has open requests. */
GPtrArray *croft_connection_table_list_keys(CroftConnectionTable *table);

/* Waits up to @grace for the requests to end, then closes the rest. */
void croft_connection_table_close_all(CroftConnectionTable *table, GTimeSpan grace);
