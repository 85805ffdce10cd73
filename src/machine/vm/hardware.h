/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The virtual hardware that this host can offer. Saved memory runs only on the same. */
#pragma once

#include "machine/host.h"

/* Pinned, because device state fits only the machine type that wrote it. */
#define CROFT_MACHINE_TYPE "pc-i440fx-7.2"

typedef struct {
    gboolean kvm;
    const char *no_kvm_reason;
    const char *accelerator; /* kvm or tcg */
    const char *cpu;         /* differs wherever a guest would see a different processor */
    const char *nesting;     /* what a guest is offered to run guests with: vmx, svm or NULL */
} CroftHardware;

const CroftHardware *croft_hardware(void);

/* Refuses to emulate unless the administrator allows it. */
CROFT_MUST_USE gboolean croft_hardware_check_allowed(CroftHost *host, GError **error);

/* These read the text of /proc/cpuinfo. */
gboolean croft_cpuinfo_has_virtualization(const char *cpuinfo);
char *croft_cpuinfo_fingerprint(const char *cpuinfo);
