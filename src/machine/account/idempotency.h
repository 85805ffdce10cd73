/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Calls with an idempotency key. A key's record is written in the transaction that records what the
 * call makes, so no crash can leave one without the other. Its result follows later; where that is
 * missing it is made again from the records.
 */
#pragma once

#include "api/limits.h"
#include "machine/base/queue.h"
#include "machine/records/idempotency.h"
#include "machine/records/owners.h"

/* What an owner's records may take before new keys fail. */
#define CROFT_IDEMPOTENCY_BYTES_MAX (2 * CROFT_GIB)

typedef struct CroftIdempotency {
    CroftHost *host;
    CroftLock *lock; /* retries wait for it */
    gint64 owner;
    char *realm;
    char *key;
    char *digest;
    char *sandbox; /* its id and its name, or NULL if the call has none or it is gone */
    char *sandbox_name;
    gboolean owner_access;           /* whether that sandbox has or had all its owner's rights */
    CroftIdempotencyRecord *earlier; /* that of an earlier call, or NULL */
    GError *missing;                 /* why there is no sandbox, if the call names one */
} CroftIdempotency;

void croft_idempotency_free(CroftIdempotency *idempotency);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftIdempotency, croft_idempotency_free)

/*
 * Waits for other calls with @key, and fails if one of them was different. @sandbox is a name, an
 * id or NULL. A floating @request is consumed.
 */
CroftIdempotency *croft_idempotency_begin(CroftHost *host, const CroftOwner *owner, const char *key,
                                          const char *sandbox, GVariant *request, GError **error);

/* The same, but that a new call's sandbox is missing is left for croft_idempotency_check_found().
 */
CroftIdempotency *croft_idempotency_open(CroftHost *host, const CroftOwner *owner, const char *key,
                                         const char *sandbox, GVariant *request, GError **error);
CROFT_MUST_USE gboolean croft_idempotency_check_found(const CroftIdempotency *idempotency,
                                                      GError **error);

/* Its key's name in cluster/pins.h. */
char *croft_idempotency_name_pin(const CroftIdempotency *idempotency, GError **error);

/* Pins the keys of what this host made before it joined. */
CROFT_MUST_USE gboolean croft_idempotency_pin_all(CroftHost *host, GError **error);

/* Reads the field earlier again. */
CROFT_MUST_USE gboolean croft_idempotency_reread(CroftIdempotency *idempotency, GError **error);

/* In the transaction that records @made, a batch or a snapshot. @idempotency may be NULL. */
CROFT_MUST_USE gboolean croft_idempotency_record(const CroftIdempotency *idempotency,
                                                 const char *made, GError **error);

/* The same for a command, durably. */
CROFT_MUST_USE gboolean croft_idempotency_record_claim(const CroftIdempotency *idempotency,
                                                       const char *claim, const char *holder,
                                                       GError **error);
