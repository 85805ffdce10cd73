/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sandbox's record, as it stood when it was read or last changed through this copy. */
#pragma once

#include "machine/base/queue.h"
#include "machine/records/identity.h"
#include "machine/records/owners.h"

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
    CROFT_CAUSE_MOVE,   /* it is to run again as soon as the move has ended */
    CROFT_CAUSE_LOST,   /* its host was forgotten, and it came back from a copy without memory */
    CROFT_N_CAUSES
} CroftCause;

const char *croft_state_name(CroftState state);
const char *croft_cause_name(CroftCause cause);

/* Its strings stay valid until it is freed. An absent one is NULL, and an absent time or span 0. */
typedef struct {
    CroftHost *host;
    CroftLock *lock; /* if it was read for an operation; released when this is freed */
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
    gboolean ttl_drops_memory;
    GTimeSpan auto_resume;
    GTimeSpan retention;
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
    const char *networks; /* these two as in base/egress.h */
    const char *egress;
} CroftSandbox;

void croft_sandbox_free(CroftSandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSandbox, croft_sandbox_free)

CroftSandbox *croft_sandbox_read(CroftHost *host, const char *id, GError **error);

/* The same with @lock, which it takes. For a NULL @lock it returns NULL and leaves @error alone. */
CroftSandbox *croft_sandbox_read_locked(CroftHost *host, const char *id, CroftLock *lock,
                                        GError **error);

CROFT_MUST_USE gboolean croft_sandbox_reread(CroftSandbox *sandbox, GError **error);

/* Or NULL. */
CroftSandbox *croft_sandbox_find_by_machine(CroftHost *host, const char *machine);
char *croft_sandbox_find_id_by_machine(CroftHost *host, const char *machine);

/* By name or id. What @owner may not see is not found. */
CroftSandbox *croft_sandbox_find(CroftHost *host, const CroftOwner *owner, const char *name,
                                 GError **error);

/* Oldest first. Everyone's, if @owner is NULL. */
GPtrArray *croft_sandbox_list(CroftHost *host, const CroftOwner *owner, GError **error);

/* -1 on failure. */
gint64 croft_sandbox_count_owned(CroftHost *host, gint64 owner, GError **error);

/* Counts everyone's, by state. */
CROFT_MUST_USE gboolean croft_sandbox_count(CroftHost *host, gint64 counts[CROFT_N_STATES],
                                            GError **error);

/* For the journal, where CROFT_SANDBOX and the actor's CROFT_REQUEST_ID find it. */
void croft_sandbox_log(const CroftSandbox *sandbox, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Returns FALSE, with an error that names the state and the way out. */
gboolean croft_sandbox_fail_state(const CroftSandbox *sandbox, GError **error);
