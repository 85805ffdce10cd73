/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The first record of a sandbox, which takes its name and its place before it has a machine. */
#pragma once

#include "machine/records/sandboxes.h"

typedef struct {
    gint64 owner;
    const char *name; /* NULL to have one made up */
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
    const struct CroftIdempotency *idempotency; /* or NULL */
} CroftSandboxSpec;

/*
 * Records @count sandboxes as starting, all or none, and returns them with their turns held. If
 * there are several, a given name gets -1, -2 and so on.
 */
GPtrArray *croft_batch_record(CroftHost *host, const CroftSandboxSpec *spec, guint count,
                              GError **error);

/* Removes a sandbox that could not be started, unless the next croft-machined will finish it. */
void croft_batch_abandon(CroftSandbox *sandbox, const GError *cause);

/* At the start: removes what is left of forks and creates of which some part never got a disk. */
CROFT_MUST_USE gboolean croft_batch_recover(CroftHost *host, GError **error);
