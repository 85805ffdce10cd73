/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Volumes, and the sandboxes that have them. */
#pragma once

#include "machine/records/owners.h"

typedef struct {
    const char *id;
    const char *name;
    const char *maker;
    gint64 size;
    gint64 created_at;
    gboolean for_e2b;
} CroftVolumeRecord;

typedef struct {
    const char *sandbox;
    const char *sandbox_name;
    const char *volume;
    const char *volume_name;
    gint64 volume_size;
    const char *path;
    gboolean read_only;
} CroftMountRecord;

/* By name or id. These two leave out what @owner may not reach. */
CroftVolumeRecord *croft_records_find_volume(CroftHost *host, const CroftOwner *owner,
                                             const char *name, GError **error);
GPtrArray *croft_records_list_volumes(CroftHost *host, const CroftOwner *owner, GError **error);
gint64 croft_records_count_volumes(CroftHost *host, gint64 owner, GError **error);

/* Those that change something are durable, unless they are in a transaction. */
CROFT_MUST_USE gboolean croft_records_add_volume(CroftHost *host, gint64 owner,
                                                 const CroftVolumeRecord *volume, GError **error);
CROFT_MUST_USE gboolean croft_records_resize_volume(CroftHost *host, const char *id, gint64 size,
                                                    GError **error);

/* A volume first loses its name, and its row once its files are gone. */
CROFT_MUST_USE gboolean croft_records_unname_volume(CroftHost *host, const char *id,
                                                    GError **error);
GStrv croft_records_list_unnamed_volumes(CroftHost *host, GError **error);
CROFT_MUST_USE gboolean croft_records_delete_volume(CroftHost *host, const char *id,
                                                    GError **error);

/* Oldest first. */
GPtrArray *croft_records_list_mounts(CroftHost *host, const char *sandbox, GError **error);
GPtrArray *croft_records_list_volume_users(CroftHost *host, const char *volume, GError **error);

CROFT_MUST_USE gboolean croft_records_add_mount(CroftHost *host, const CroftMountRecord *mount,
                                                GError **error);
CROFT_MUST_USE gboolean croft_records_copy_mounts(CroftHost *host, const char *from, const char *to,
                                                  gboolean read_only, GError **error);
CROFT_MUST_USE gboolean croft_records_delete_mount(CroftHost *host, const char *sandbox,
                                                   const char *volume, GError **error);
