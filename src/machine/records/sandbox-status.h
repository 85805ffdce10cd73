/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Changes where and how a sandbox runs now, and reads its record again. */
#pragma once

#include "machine/records/sandboxes.h"

typedef struct {
    const char *machine;
    const char *disk_item;
    const char *base_item; /* or NULL */
    CroftSize size;
    const CroftIdentity *identity;
    gint64 address_index;
} CroftPlacement;

CROFT_MUST_USE gboolean croft_sandbox_set_state(CroftSandbox *sandbox, CroftState state,
                                                GError **error);

CROFT_MUST_USE gboolean croft_sandbox_set_state_and_cause(CroftSandbox *sandbox, CroftCommit commit,
                                                          CroftState state, CroftCause cause,
                                                          GError **error);

/*
 * Without reading the record again, for a transaction that may yet be refused. Saved memory of
 * another size is dropped.
 */
CROFT_MUST_USE gboolean croft_sandbox_write_starting(const CroftSandbox *sandbox,
                                                     const CroftSize *size, gint64 expires_at,
                                                     GError **error);

/* It is starting, on that machine, and has no saved memory any more. */
CROFT_MUST_USE gboolean croft_sandbox_set_placement(CroftSandbox *sandbox,
                                                    const CroftPlacement *placement,
                                                    GError **error);

CROFT_MUST_USE gboolean croft_sandbox_set_started(CroftSandbox *sandbox, GError **error);

CROFT_MUST_USE gboolean croft_sandbox_set_unsuspended(CroftSandbox *sandbox, GError **error);

/* How the guest came up. @reason is NULL if it was with its memory. */
CROFT_MUST_USE gboolean croft_sandbox_note_resume(CroftSandbox *sandbox, const char *reason,
                                                  GError **error);

CROFT_MUST_USE gboolean croft_sandbox_set_stopping(CroftSandbox *sandbox, CroftCause cause,
                                                   GError **error);

CROFT_MUST_USE gboolean croft_sandbox_note_unfrozen(CroftSandbox *sandbox, GError **error);

/* Durably. @memory_item may be NULL. */
CROFT_MUST_USE gboolean croft_sandbox_clear_machine(CroftSandbox *sandbox, CroftState state,
                                                    CroftCause cause, const char *memory_item,
                                                    GError **error);

/* Durably. It has no machine then, and keeps its saved memory. */
CROFT_MUST_USE gboolean croft_sandbox_set_failed(CroftSandbox *sandbox, const char *reason,
                                                 GError **error);

/* Durably. */
CROFT_MUST_USE gboolean croft_sandbox_set_disk_item(CroftSandbox *sandbox, const char *disk_item,
                                                    GError **error);

/* A size that counts against the quota until a rollback has ended. Zeros release it. */
CROFT_MUST_USE gboolean croft_sandbox_reserve_size(CroftSandbox *sandbox, const CroftSize *size,
                                                   GError **error);

CROFT_MUST_USE gboolean croft_records_release_sizes(CroftHost *host, GError **error);

/* At @time, unless there was later activity. */
CROFT_MUST_USE gboolean croft_sandbox_note_activity(CroftSandbox *sandbox, gint64 time,
                                                    GError **error);

/* Notes activity now. A failure is only logged. */
void croft_sandbox_touch(CroftSandbox *sandbox);

/* The same, which also makes every earlier change durable. */
CROFT_MUST_USE gboolean croft_sandbox_touch_durably(CroftSandbox *sandbox, GError **error);
