/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Describes a machine to libvirt. A change to its devices needs a new CroftLayout. */
#pragma once

#include "common/sizes.h"
#include "machine/node/hardware.h"

typedef struct {
    const char *machine;
    CroftSize size;
    gboolean kvm;
    const char *nesting; /* vmx, svm or NULL */
    CroftLayout layout;
    uid_t user;
    const char *profile_uuid; /* with AppArmor: see apparmor.h */
    gboolean skips_probe;     /* see CROFT_PROBE_CAPABILITY */
    const char *const *disks; /* the qcow2 that is written, then its parents; the last is raw */
    const char *channel;
    const char *console;

    /* For a boot. */
    const char *kernel;
    const char *initrd;

    /* For a clone, which waits for its device state. Without ram its memory starts empty. */
    gboolean incoming;
    const char *ram;
} CroftDomain;

char *croft_domain_xml(const CroftDomain *domain);
