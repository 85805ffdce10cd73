/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where in a cluster the image or the snapshot of a create is. */
#pragma once

#include "machine/records/owners.h"

typedef struct {
    char *disk_item;
    GStrv hosts; /* that have it, whether they are up or not */
    /* The source's own. cpus and memory may be 0, and disk is the least that it needs. */
    CroftSize size;
    gboolean has_memory; /* which fixes the size */
} CroftSourceLocation;

void croft_source_location_free(CroftSourceLocation *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSourceLocation, croft_source_location_free)

/*
 * For the unchecked options of a create. NULL if there is none, as before a pull, or if it cannot
 * be told: the create itself then says why. Only another host's snapshot, or labels, take calls.
 */
CroftSourceLocation *croft_source_locate(CroftHost *host, const CroftOwner *owner,
                                         GVariant *options);
