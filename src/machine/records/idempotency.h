/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The calls that had an idempotency key, and their results. */
#pragma once

#include "api/limits.h"
#include "machine/base/host.h"

typedef struct {
    gint64 id;
    gint64 owner;
    const char *realm;
    const char *key;
    const char *digest;
    const char *sandbox;
    const char *sandbox_name;
    gboolean owner_access;
    const char *made; /* a batch or a snapshot; NULL for a command */
    /* Of a command: the current claim, the bus connection that has it, and the first claim. */
    const char *claim;
    const char *holder;
    const char *command_id;
    gboolean done; /* its result is stored */
} CroftIdempotencyRecord;

/* These two set *@record to NULL if there is none. The second finds only an unfinished command. */
CROFT_MUST_USE gboolean croft_records_find_call(CroftHost *host, gint64 owner, const char *realm,
                                                const char *key, CroftIdempotencyRecord **record,
                                                GError **error);
CROFT_MUST_USE gboolean croft_records_find_claim(CroftHost *host, const char *claim,
                                                 const char *holder,
                                                 CroftIdempotencyRecord **record, GError **error);

/* The owner, realm and key of each call that made something and has not expired. */
GPtrArray *croft_records_list_making_calls(CroftHost *host, GError **error);

/* The bytes that an owner's calls and results take, or -1. */
gint64 croft_records_measure_calls(CroftHost *host, gint64 owner, GError **error);

/*
 * In a transaction. It replaces an expired one with that key, and its claim becomes its command_id.
 */
CROFT_MUST_USE gboolean croft_records_add_call(CroftHost *host,
                                               const CroftIdempotencyRecord *record,
                                               GError **error);

/* @holder may be NULL. */
CROFT_MUST_USE gboolean croft_records_set_claim(CroftHost *host, gint64 id, const char *claim,
                                                const char *holder, GError **error);

CROFT_MUST_USE gboolean croft_records_delete_call(CroftHost *host, gint64 id, GError **error);

/* Frees the idempotency key of the call that made @made, which has failed. */
CROFT_MUST_USE gboolean croft_idempotency_forget(CroftHost *host, const char *made, GError **error);

/*
 * For the call with the id @request. A command's @result goes with its sandbox, and the small
 * @summary is loaded from then on. Either may be NULL.
 */
CROFT_MUST_USE gboolean croft_result_store(CroftHost *host, gint64 request, GVariant *result,
                                           GVariant *summary, GError **error);

GVariant *croft_result_load(CroftHost *host, gint64 request, GError **error);

CROFT_MUST_USE gboolean croft_idempotency_prune(CroftHost *host, int most, GError **error);
