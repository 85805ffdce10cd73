/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Hosts with real records in one thread. This stands in for etcd, the calls between hosts and the
 * threads, so that a test decides what happens when.
 */
#pragma once

#include "etcd/watcher.h"
#include "machine/cluster/repeater.h"
#include "support/records.h"

#define SIMULATED_HOSTS 4

typedef struct {
    CroftHost host;
    char name[8];
    gboolean is_member, is_up;

    /* The last repeater and watcher that were made for it. */
    CroftRepeatFunc repeat;
    CroftEtcdWatchFunc on_changes;
    gpointer data;
    gint64 watched; /* the revision that the watcher has seen, or -1 if it gets the whole next */
} SimulatedHost;

extern SimulatedHost simulated[SIMULATED_HOSTS];

typedef enum {
    SIMULATED_COMMIT_WORKS,
    SIMULATED_COMMIT_REFUSED,
    SIMULATED_COMMIT_UNANSWERED,
    SIMULATED_COMMIT_LATE, /* fails, and is applied before the next */
    SIMULATED_N_COMMITS
} SimulatedCommit;

/* The fixture. All hosts are up and alone, and have the owners of support/records.h. */
void simulated_up(void);
void simulated_down(void);

/* Gives it empty records. */
void simulated_reinstall(SimulatedHost *host);

/* Makes it the host of support/records.h, and the one for which repeaters are made. */
CroftHost *simulated_use(SimulatedHost *host);

void simulated_repeat(SimulatedHost *host, SimulatedCommit commit);
/* Returns whether the watcher's function succeeded. */
gboolean simulated_watch(SimulatedHost *host);
