/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An image's record: an owner's name for a sealed disk, and perhaps for memory. */
#pragma once

#include "machine/base/host.h"

/* How an owner made one. The first three are also the kinds of build. */
#define CROFT_IMAGE_PULL "pull"
#define CROFT_IMAGE_DOCKERFILE "dockerfile"
#define CROFT_IMAGE_STEPS "steps"
#define CROFT_IMAGE_IMPORT "import"

typedef struct {
    gint64 owner;    /* 0 for the administrator's, which have no record, kind or maker */
    const char *key; /* of croft_image_name_key() */
    const char *name;
    const char *maker; /* see CroftOwner */
    const char *kind;
    const char *source; /* these four may be NULL */
    const char *digest;
    const char *config;
    const char *build;
    gint64 layers;
    const char *disk_item;
    const char *memory_item; /* or NULL */
    CroftSize size;          /* cpus and memory are 0 for the host's default */
    gint64 disk_used;
    gint64 created_at;
    gint64 used_at;  /* 0 unless it is a copy: see sandbox/image-copies.h */
    gint64 revision; /* of one from the cluster's catalogue */
} CroftImage;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftImage, g_free)

/* One block, like those that are read. */
CroftImage *croft_image_copy(const CroftImage *image);

/* For other hosts, so without what is only this host's. The first is floating. */
GVariant *croft_image_encode(const CroftImage *image);
CroftImage *croft_image_decode(GVariant *fields);

CroftImage *croft_records_find_image(CroftHost *host, gint64 owner, const char *key,
                                     GError **error);
GPtrArray *croft_records_list_images(CroftHost *host, gint64 owner, GError **error);

/* -1 on failure. */
gint64 croft_records_count_images(CroftHost *host, gint64 owner, GError **error);

/* In place of the owner's image with that key. */
CROFT_MUST_USE gboolean croft_records_put_image(CroftHost *host, const CroftImage *image,
                                                GError **error);

/* With the build cache of that key. */
CROFT_MUST_USE gboolean croft_records_delete_image(CroftHost *host, gint64 owner, const char *key,
                                                   GError **error);

/* Whether any image has that disk. A failure is TRUE. */
gboolean croft_images_use_disk(CroftHost *host, const char *disk_item);

/* Those of the caches, and of an owner's images but for copies and for @except, which may be NULL.
 */
GStrv croft_records_list_image_items(CroftHost *host, gint64 owner, const char *except,
                                     GError **error);

/* What those items take. */
CROFT_MUST_USE gboolean croft_records_set_image_bytes(CroftHost *host, gint64 owner, gint64 bytes,
                                                      GError **error);

/* The ids, as gint64, of the owners who have images here. */
GArray *croft_records_list_image_owners(CroftHost *host, GError **error);

/* A @time of 0 makes a copy this host's own. */
CROFT_MUST_USE gboolean croft_records_set_image_use(CroftHost *host, const CroftImage *image,
                                                    gint64 time, GError **error);
CROFT_MUST_USE gboolean croft_records_rename_image(CroftHost *host, const CroftImage *image,
                                                   const CroftImage *renamed, GError **error);

/*
 * The revision at which the catalogue had this image of this host's, also the administrator's. It
 * is 0 if it has not had it, and -1 on failure.
 */
gint64 croft_records_get_published(CroftHost *host, const CroftImage *image, GError **error);
CROFT_MUST_USE gboolean croft_records_set_published(CroftHost *host, const CroftImage *image,
                                                    gint64 revision, GError **error);

/* Forgets that of all but @images, which are all that @owner has here. */
CROFT_MUST_USE gboolean croft_records_prune_published(CroftHost *host, gint64 owner,
                                                      GPtrArray *images, GError **error);
CROFT_MUST_USE gboolean croft_records_clear_published(CroftHost *host, GError **error);
