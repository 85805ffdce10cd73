/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What a sandbox asks of a volume's server, on this host or another. A sandbox of another host
 * counts as saved from the moment that it connects, so that a partition costs it no lock.
 */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/records/volumes.h"

/* Hands over the guest's @stream. Returns a socket that ends when that stream has, or -1. */
CROFT_MUST_USE int croft_mount_connect(CroftHost *host, const CroftMountRecord *mount, int stream,
                                       GError **error);

/* Whether its locks outlast its stream. Another host that cannot be told of an end is told later.
 */
CROFT_MUST_USE gboolean croft_mount_keep_locks(CroftHost *host, const CroftMountRecord *mount,
                                               gboolean keeps, GError **error);

/* Ends its locks and, if it @is_connected, its stream. The guest need not obey. */
CROFT_MUST_USE gboolean croft_mount_cut_off(CroftHost *host, const CroftMountRecord *mount,
                                            gboolean is_connected, GError **error);

/* For every few seconds in a cluster: does what had to wait for another host. A CroftJobFunc. */
void croft_mounts_catch_up(CroftHost *host, const char *unused);

#define CROFT_VOLUMES_MOUNT "volumes.mount"
GVariant *croft_mount_serve_connect(CroftRemoteCall *call, GError **error);
#define CROFT_VOLUMES_RELEASE "volumes.release"
GVariant *croft_mount_serve_release(CroftRemoteCall *call, GError **error);
