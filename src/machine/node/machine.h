/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A machine is one QEMU with its link, from its start until every trace of it is gone. */
#pragma once

#include "machine/node/hypervisor.h"
#include "machine/node/store.h"
#include "machine/records/identity.h"

typedef struct CroftMachines CroftMachines;

/* Kept by sandbox/idle.c. */
typedef struct {
    gint64 sampled_at;
    GTimeSpan used;
    gint busy_at;    /* in monotonic seconds; 0 if never */
    gint is_unknown; /* it was found running, and has not been sampled twice */
} CroftLoad;

typedef struct {
    CroftHost *host;
    char *id;
    uid_t user;
    CroftSize size;
    char *disk_id; /* its sandbox's; until a layer is added, that of disk */
    /* These two are NULL for a machine that was found running; its sandbox's record holds them. */
    CroftStoreItem *disk;
    CroftStoreItem *base;
    char *base_id;        /* the memory that it maps; NULL if it booted */
    GVariant *needs;      /* of the hardware: see hardware.h */
    CroftIdentity *fresh; /* for a sandbox that has none yet */
    gint64 fresh_address; /* the same; 0 if the subnet is full */
    gboolean has_fresh;   /* whether the guest has been given those */
    gboolean boots;
    pid_t pid;
    int pidfd;

    gint last_event;      /* the CroftGuestEvent with which it ended, or 0 */
    gint needs_reconcile; /* its state or policy may differ from its sandbox's record */
    gint discarded;
    gint unanswered;        /* requests to its guest that nobody waits for */
    gint has_old_variables; /* they may have changed while it was suspended */
    gint has_old_volumes;   /* a volume's stream has ended */
    gint lacks_volumes;     /* one could not be mounted */
    gint volume_round;      /* counts the times that all were connected */
    CroftLoad load;
} CroftMachine;

CroftMachines *croft_machines_new(void);
void croft_machines_free(CroftMachines *machines);

/* A CroftGuestEventFunc, for a CroftHost. */
void croft_machines_note_event(const char *id, CroftGuestEvent event, gpointer host);

/* Returns a reference, or NULL. */
CroftMachine *croft_machines_find(CroftHost *host, const char *id);

/* References to all, also those on their way out. */
GPtrArray *croft_machines_list(CroftHost *host);

/* Waits until discarded machines have let go of that disk or, for NULL, until all are gone. */
void croft_machines_await_discarded(CroftHost *host, const char *disk_id);

CroftMachine *croft_machine_ref(CroftMachine *machine);
void croft_machine_unref(CroftMachine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMachine, croft_machine_unref)

/* Takes the reference, and ends the machine in the background. */
void croft_machine_discard(CroftMachine *machine);

/* A machine that no record names yet. It is discarded unless it is stolen from its scope. */
typedef CroftMachine CroftPendingMachine;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftPendingMachine, croft_machine_discard)

/* For start.c: a machine that has an id and a user id, and nothing on the host yet. */
CroftPendingMachine *croft_machine_new(CroftHost *host, const CroftSize *size, CroftStoreItem *disk,
                                       CroftStoreItem *base, GError **error);

/* Sets its pid and pidfd, if its QEMU runs. */
void croft_machine_find_process(CroftMachine *machine);

/*
 * Takes charge of what an earlier croft-machined left, running or not. The last three may be NULL.
 */
CroftMachine *croft_machine_adopt(CroftHost *host, const char *id, const CroftSize *size,
                                  const char *disk_id, const char *base_id);

void croft_machine_set_disk_id(CroftMachine *machine, const char *disk_id);

gboolean croft_machine_is_alive(CroftMachine *machine);

/* Whether its QEMU ended within @timeout. */
gboolean croft_machine_await_exit(CroftMachine *machine, GTimeSpan timeout);

CROFT_MUST_USE gboolean croft_machine_run(CroftMachine *machine, GError **error);

/* The disk's file is complete when this returns. */
CROFT_MUST_USE gboolean croft_machine_pause(CroftMachine *machine, GError **error);

/* Whether QEMU has paused it, because its disk could not be written. */
gboolean croft_machine_is_stalled(CroftMachine *machine);

/* Ends QEMU at once. Whatever the guest had not synced is lost. */
void croft_machine_kill(CroftMachine *machine);
