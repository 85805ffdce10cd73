/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sandbox's record, as it stood when it was read or last changed through this copy. */
#pragma once

#include "machine/account/owner.h"
#include "machine/base/queue.h"
#include "machine/node/identity.h"

typedef enum {
    CROFT_STARTING,
    CROFT_RUNNING,
    CROFT_SUSPENDED,
    CROFT_STOPPING,
    CROFT_STOPPED,
    CROFT_FAILED,
    CROFT_N_STATES
} CroftState;

/* Why a sandbox is stopping or stopped. The records hold the names. */
typedef enum {
    CROFT_CAUSE_NONE,
    CROFT_CAUSE_USER,
    CROFT_CAUSE_COLD,
    CROFT_CAUSE_IDLE,
    CROFT_CAUSE_DEADLINE,
    CROFT_CAUSE_HOST,
    CROFT_CAUSE_GUEST,
    CROFT_CAUSE_REBOOT,
    CROFT_CAUSE_BUDGET,
    CROFT_CAUSE_MEMORY, /* the host was short of it; this one may also be why it is suspended */
    CROFT_CAUSE_DISK,   /* only why it is suspended: the host's is full */
    CROFT_N_CAUSES
} CroftCause;

const char *croft_state_name(CroftState state);
const char *croft_cause_name(CroftCause cause);

/* Its strings stay valid until it is freed. An absent one is NULL, and an absent time or span 0. */
typedef struct {
    CroftHost *host;
    CroftLock *lock; /* if it was read for an operation */
    GPtrArray *rows;

    const char *id;
    const char *name;
    gint64 owner;
    const char *owner_name;
    CroftState state;
    CroftCause cause;
    const char *reason; /* for having failed */
    const char *resume_reason;
    gint64 resumes;
    const char *batch; /* the first of those that were made with it */
    const char *image;
    CroftSize size;
    gboolean isolated;
    gboolean no_env;
    gboolean owner_access; /* its guest has all the owner's rights */
    gint64 created_at;
    gint64 last_activity;
    GTimeSpan idle_stop;
    gint64 expires_at;
    gint64 delete_at;
    GTimeSpan lease;
    gint64 lease_from; /* it runs from then, if that is later than the last activity */
    /* Of its last stop: the guest did not freeze; its start had not finished. */
    gboolean stopped_unfrozen;
    gboolean stopped_starting;
    const char *disk_item;
    const char *memory_item;
    const char *machine;
    const char *base_item;
    CroftIdentity identity;

    gint64 address_index;
    const char *networks; /* these two as in network/egress.h */
    const char *egress;
} CroftSandbox;

void croft_sandbox_free(CroftSandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSandbox, croft_sandbox_free)

/* From a whole row with owner_name. */
CroftSandbox *croft_sandbox_from_row(CroftHost *host, GVariant *row);

CroftSandbox *croft_sandbox_read(CroftHost *host, const char *id, GError **error);

/* By name or id. What @owner may not see is not found. */
CroftSandbox *croft_sandbox_find(CroftHost *host, const CroftOwner *owner, const char *name,
                                 GError **error);

/* Oldest first. Everyone's, if @owner is NULL. */
GPtrArray *croft_sandbox_list(CroftHost *host, const CroftOwner *owner, GError **error);

/* Counts everyone's, by state. */
CROFT_MUST_USE gboolean croft_sandbox_count(CroftHost *host, gint64 counts[CROFT_N_STATES],
                                            GError **error);

/* Changes columns, with the arguments of croft_database_write(), and reads the record again. */
#define croft_sandbox_set(sandbox, commit, error, assignments, types, ...)                         \
    (croft_database_write((sandbox)->host->records, commit, error,                                 \
                          "UPDATE sandboxes SET " assignments " WHERE id = ?", types "s",          \
                          ##__VA_ARGS__, (sandbox)->id) &&                                         \
     croft_sandbox_reread(sandbox, error))

CROFT_MUST_USE gboolean croft_sandbox_reread(CroftSandbox *sandbox, GError **error);
CROFT_MUST_USE gboolean croft_sandbox_set_state(CroftSandbox *sandbox, CroftState state,
                                                GError **error);

/* Notes activity now. */
void croft_sandbox_touch(CroftSandbox *sandbox);

/* For the journal, where CROFT_SANDBOX and the actor's CROFT_REQUEST_ID find it. */
void croft_sandbox_log(const CroftSandbox *sandbox, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Returns FALSE, with an error that names the state and the way out. */
gboolean croft_sandbox_fail_state(const CroftSandbox *sandbox, GError **error);
