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
    gint64 owner; /* when it is read */
} CroftVolumeRecord;

typedef struct {
    const char *sandbox;
    const char *sandbox_name;
    const char *volume;
    const char *volume_name;
    gint64 volume_size;
    const char *path;
    gboolean read_only;
    gboolean is_remote;      /* the volume is another host's, or in transit */
    const char *volume_host; /* where such a one last was, or NULL */
} CroftMountRecord;

CroftMountRecord *croft_mount_copy(const CroftMountRecord *mount);

/* For other hosts. The first is a floating aa{sv}. */
GVariant *croft_mounts_encode(const GPtrArray *mounts);
GPtrArray *croft_mounts_decode(GVariant *rows);

/* The same. The owner's id is not the same there. */
GVariant *croft_volume_encode(const CroftVolumeRecord *volume);
CroftVolumeRecord *croft_volume_decode(GVariant *fields);

/* FALSE for one that has been deleted, or is in transit. */
gboolean croft_records_volume_is_here(CroftHost *host, const char *id);
GStrv croft_records_list_moving_volumes(CroftHost *host, GError **error);

/* Whoever its owner is. */
CroftVolumeRecord *croft_records_get_volume(CroftHost *host, const char *id, GError **error);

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

/* Notes, in the mounts of another host's volume, what it is called and where it is. */
CROFT_MUST_USE gboolean croft_records_locate_mounts(CroftHost *host, const char *volume,
                                                    const char *name, const char *home,
                                                    GError **error);

/* Whether sandboxes of the host @name may have one of this host's volumes. */
CROFT_MUST_USE gboolean croft_records_set_volume_host(CroftHost *host, const char *volume,
                                                      const char *name, gboolean may_have,
                                                      GError **error);
/* A NULL @volume is any. */
GStrv croft_records_list_volume_hosts(CroftHost *host, const char *volume, GError **error);
GStrv croft_records_list_claimed_volumes(CroftHost *host, const char *name, GError **error);

/* Whether the volume's host is yet to be told that the sandbox has lost its locks. */
CROFT_MUST_USE gboolean croft_records_set_lock_release(CroftHost *host,
                                                       const CroftMountRecord *mount,
                                                       gboolean is_due, GError **error);
gboolean croft_records_has_lock_release(CroftHost *host, const CroftMountRecord *mount);
GPtrArray *croft_records_list_lock_releases(CroftHost *host, GError **error);
