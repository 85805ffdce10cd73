/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns a disk and saved memory into a paused machine, by the quickest way that is open. */
#pragma once

#include "machine/node/machine.h"

typedef enum {
    CROFT_DISK_OWN,    /* the machine may take it over */
    CROFT_DISK_COPY,   /* it stays another's */
    CROFT_DISK_SEALED, /* the machine gets a new one over it */
} CroftDiskUse;

/* A blank machine on @base_id, which may be NULL, whose empty disk is over @parent_id. */
CroftPendingMachine *croft_provision_blank(CroftHost *host, const CroftSize *size,
                                           const char *base_id, const char *parent_id,
                                           GError **error);

/* Without @memory the machine has yet to boot. Its disk is durable, and may be another item. */
CroftPendingMachine *croft_provision_machine(CroftHost *host, const CroftSize *size,
                                             CroftStoreItem *disk, CroftDiskUse use,
                                             CroftStoreItem *memory, GError **error);
