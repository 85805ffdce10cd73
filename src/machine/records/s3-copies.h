/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What this host has copied to the S3 store. A subject is a sandbox or a snapshot. */
#pragma once

#include "machine/base/host.h"

/* Triggers raise the two counts. The copy is current if it has reached both. */
typedef struct {
    gint64 changes, copied_changes; /* of the subject's record */
    gint64 runs, copied_runs;       /* of its disk and memory */
    gboolean vouched;               /* the store may say that its memory has not run */
    gint64 copied_at;               /* of the disk and memory; 0 if they have no copy */
    const char *contents;           /* JSON: the objects that hold those */
} CroftS3Copy;

CroftS3Copy *croft_s3_copy_read(CroftHost *host, const char *subject, GError **error);
/* The same, after making it if there is none. */
CroftS3Copy *croft_s3_copy_begin(CroftHost *host, const char *subject, GError **error);

/* The subjects whose copy can be brought up to date now, and the copies that have no subject. */
GStrv croft_s3_copies_list_due(CroftHost *host, GError **error);
GStrv croft_s3_copies_list_orphaned(CroftHost *host, GError **error);

/* All that change something are durable. This one also has its record copied again. */
CROFT_MUST_USE gboolean croft_s3_copy_note_change(CroftHost *host, const char *subject,
                                                  GError **error);
CROFT_MUST_USE gboolean croft_s3_copy_set_vouched(CroftHost *host, const char *subject,
                                                  gboolean vouched, GError **error);

/* Takes the members that start with copied_, and the contents. It then uses only those objects. */
CROFT_MUST_USE gboolean croft_s3_copy_finish(CroftHost *host, const char *subject,
                                             const CroftS3Copy *copy, GError **error);
CROFT_MUST_USE gboolean croft_s3_copy_delete(CroftHost *host, const char *subject, GError **error);

/* An item of the store, as it was written to S3. */
typedef struct {
    const char *name;
    const char *parent; /* an item, or NULL */
} CroftS3Object;

/* A whole one, of a sealed item. */
CroftS3Object *croft_s3_object_find(CroftHost *host, const char *item, GError **error);

/* Before it is written, and again with a sealed @item once it is whole. */
CROFT_MUST_USE gboolean croft_s3_object_put(CroftHost *host, const char *name, const char *item,
                                            const char *parent, GError **error);
CROFT_MUST_USE gboolean croft_s3_object_set_used(CroftHost *host, const char *name,
                                                 const char *subject, gboolean is_used,
                                                 GError **error);
GStrv croft_s3_objects_list_unused(CroftHost *host, GError **error);
CROFT_MUST_USE gboolean croft_s3_object_delete(CroftHost *host, const char *name, GError **error);

/*
 * Makes these records agree with the store, which has the copies of the @subjects and the @objects,
 * two JSON arrays. What the store lacks is then due, and what it should not have is unused.
 */
CROFT_MUST_USE gboolean croft_s3_copies_match(CroftHost *host, const char *subjects,
                                              const char *objects, GError **error);

/* For a sandbox that was loaded from a copy: stops it, and gives its owner time before a deletion.
 */
CROFT_MUST_USE gboolean croft_s3_copy_note_recovery(CroftHost *host, const char *sandbox,
                                                    gboolean is_current, GError **error);
