/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Records what an owner asked for: new sandboxes, changes to them, and their deletion. */
#pragma once

#include "machine/records/sandboxes.h"

typedef struct {
    gint64 owner;
    const char *build; /* NULL, or the build that it works for, whose id it gets */
    const char *name;  /* NULL to have one made up */
    const char *image;
    CroftSize size;
    gboolean isolated;
    gboolean no_env;
    gboolean owner_access;
    const char *networks;
    const char *egress;
    GTimeSpan idle_stop;
    gint64 expires_at;
    gint64 delete_at;
    GTimeSpan lease;

    /* What it comes from: an image, a snapshot or a sandbox. */
    const char *source_kind;
    const char *source_id;
    const char *source_name;
    gboolean inherits_labels;
    gboolean inherits_variables;
    GVariant *labels;                           /* or NULL */
    GVariant *variables;                        /* or NULL */
    GVariant *secrets;                          /* their names, or NULL */
    GVariant *volumes;                          /* as the option gives them, or NULL */
    const CroftOwner *caller;                   /* who must reach those */
    gboolean only_reads_volumes;                /* of those that it inherits from a sandbox */
    const struct CroftIdempotency *idempotency; /* or NULL */
} CroftSandboxSpec;

#define CROFT_SPAN_UNCHANGED (-1)

/* The first three spans count from now. 0 is never. */
typedef struct {
    GTimeSpan idle_stop;
    GTimeSpan ttl;
    GTimeSpan delete_after;
    GTimeSpan auto_resume;
    GTimeSpan retention;
    gboolean has_ttl_drops_memory, ttl_drops_memory;
    GVariant *labels; /* in place of all it has, unless NULL */
} CroftChanges;

/* As starting. Fails with NAME_TAKEN. */
CROFT_MUST_USE gboolean croft_sandbox_insert(CroftHost *host, const CroftSandboxSpec *spec,
                                             const char *id, const char *name, const char *batch,
                                             GError **error);

/* In a transaction. It leaves the labels alone. */
CROFT_MUST_USE gboolean croft_sandbox_write_times(CroftHost *host, const char *id,
                                                  const CroftChanges *changes, GError **error);

/* Unless it has been set to another time meanwhile. */
CROFT_MUST_USE gboolean croft_sandbox_clear_deadline(CroftSandbox *sandbox, gint64 deadline,
                                                     GError **error);

CROFT_MUST_USE gboolean croft_sandbox_set_image(CroftSandbox *sandbox, const char *image,
                                                GError **error);

/* Durably. Either may be NULL to leave it as it is. */
CROFT_MUST_USE gboolean croft_sandbox_set_policy(CroftSandbox *sandbox, const char *networks,
                                                 const char *egress, GError **error);

/* Durably. */
CROFT_MUST_USE gboolean croft_sandbox_delete_record(const CroftSandbox *sandbox, GError **error);

/* Moves every time of deletion and every lease on by @span. No lease then begins after @now. */
CROFT_MUST_USE gboolean croft_records_postpone_deletions(CroftHost *host, GTimeSpan span,
                                                         gint64 now, GError **error);

/* The ids of the sandboxes that were made together, in order. */
GStrv croft_batch_list(CroftHost *host, const char *batch, GError **error);

CROFT_MUST_USE gboolean croft_batch_mark_abandoned(CroftHost *host, const char *batch,
                                                   GError **error);

/* At the start: deletes the batches that were abandoned, or of which one never got a disk. */
CROFT_MUST_USE gboolean croft_batch_recover(CroftHost *host, GError **error);
