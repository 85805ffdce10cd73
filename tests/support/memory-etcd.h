/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The keys and transactions of an etcd, in memory, that can lose requests and answers. */
#pragma once

#include "etcd/etcd.h"
#include "support/suite.h"

typedef struct {
    CroftEtcd etcd;
    GRand *rand;
    double fault_rate;
    void (*before_request)(void); /* or NULL */
    guint transactions;
} MemoryEtcd;

extern MemoryEtcd memory_etcd;

void memory_etcd_up(void);
void memory_etcd_down(void);

/* Applies the oldest transaction that timed out and has yet to arrive. FALSE if there is none. */
gboolean memory_etcd_deliver_late(void);
