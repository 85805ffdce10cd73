/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sandboxes from images and snapshots: new ones, and ones that are rolled back. */
#pragma once

#include "machine/base/size-request.h"
#include "machine/records/sandboxes.h"

/* A span of 0 is never. */
typedef struct {
    const char *name; /* or NULL */
    CroftSizeRequest size;
    /* At most one of these three. */
    const char *image;
    const char *snapshot;
    GVariant *snapshot_labels;
    gboolean may_pull;   /* the caller does that, if the image is missing */
    gboolean entrypoint; /* start the image's command */
    gboolean isolated;
    gboolean no_env;
    gboolean owner_access;
    GVariant *secrets;  /* their names, or NULL */
    GVariant *volumes;  /* as the option gives them, or NULL */
    GVariant *networks; /* as the option gives them, or NULL */
    const char *egress; /* or NULL */
    GVariant *variables;
    GVariant *labels;
    GTimeSpan idle_stop;
    GTimeSpan ttl;
    GTimeSpan delete_after;
    GTimeSpan lease;
    gboolean wait;
    const struct CroftIdempotency *idempotency; /* or NULL */
} CroftCreateRequest;

/* Returns its id. */
char *croft_sandbox_create(CroftHost *host, const CroftOwner *owner,
                           const CroftCreateRequest *request, GError **error);

/*
 * With the lock held. If no machine can be had, the sandbox is as it was but for stricter egress.
 */
CROFT_MUST_USE gboolean croft_sandbox_roll_back(CroftSandbox *sandbox, const char *snapshot,
                                                GError **error);
