/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Which sandboxes have a volume, on any host. A host claims another's volume before it records a
 * mount of it. The volume's host notes the claimant, and asks it before a deletion.
 */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/records/volumes.h"

typedef struct CroftVolumeClaims CroftVolumeClaims;

/* Of those names or ids that are other hosts' volumes. One that is nowhere is no error. */
CroftVolumeClaims *croft_volumes_claim(CroftHost *host, const CroftOwner *owner,
                                       const char *const *names, GError **error);
void croft_volume_claims_free(CroftVolumeClaims *claims);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftVolumeClaims, croft_volume_claims_free)

/* What @owner has claimed as @name, with its volume, volume_name and volume_host; or NULL. */
CroftMountRecord *croft_volume_find_claimed(const CroftOwner *owner, const char *name);

/* Both need the volume's lock. This one leaves out hosts that do not answer. */
GPtrArray *croft_volume_list_users(CroftHost *host, const CroftOwner *viewer, const char *volume,
                                   GError **error);
/* Fails unless no sandbox of another host has it, or is about to. */
CROFT_MUST_USE gboolean croft_volume_check_unused_elsewhere(CroftHost *host,
                                                            const CroftVolumeRecord *volume,
                                                            GError **error);

/* WRONG_STATE. Returns FALSE. */
gboolean croft_volume_fail_attached(const char *volume, const char *sandbox, GError **error);

#define CROFT_VOLUMES_CLAIM "volumes.claim"
GVariant *croft_volume_serve_claim(CroftRemoteCall *call, GError **error);
#define CROFT_VOLUMES_USERS "volumes.users"
GVariant *croft_volume_serve_users(CroftRemoteCall *call, GError **error);
