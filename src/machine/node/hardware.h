/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The virtual hardware that this host can offer, and whether saved memory can run on it. */
#pragma once

#include "machine/base/host.h"

/* Pinned, because device state fits only the machine type that wrote it. */
#define CROFT_MACHINE_TYPE "pc-i440fx-7.2"

/* A set of devices. Memory keeps the one that it booted with: see domain-xml.c. */
typedef enum {
    CROFT_LAYOUT_UNKNOWN,
    CROFT_LAYOUT_PLAIN = 1,
    CROFT_LAYOUT_BALLOON = 2, /* and no performance counters */
    CROFT_LAYOUT_CURRENT = CROFT_LAYOUT_BALLOON,
} CroftLayout;

typedef struct {
    gboolean kvm;
    const char *no_kvm_reason;
    const char *accelerator; /* kvm or tcg */
    const char *cpu;         /* the emulated model, or the processor's fingerprint */
    const char *features;    /* on KVM; see processor.h */
    const char *nesting;     /* what a guest is offered to run guests with: vmx, svm or NULL */
} CroftHardware;

/* It changes at most once, when KVM appears. What it returned before stays valid. */
const CroftHardware *croft_hardware(void);

/* Refuses to emulate unless the administrator allows it. */
CROFT_MUST_USE gboolean croft_hardware_check_allowed(CroftHost *host, GError **error);

/* What memory that ran on it needs, as a new a{ss}. The next two take such a value. */
GVariant *croft_hardware_describe(const CroftHardware *hardware, CroftLayout layout);
gboolean croft_hardware_meets(const CroftHardware *hardware, GVariant *needs);
CroftLayout croft_layout_of(GVariant *needs);
