/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which items of the store are the template of a source at a size. */
#pragma once

#include "machine/base/host.h"

typedef struct {
    const char *source_item;
    CroftSize size;
    const char *initrd;
    const char *disk_item;
    const char *memory_item;
    gint64 disk_used; /* by those two */
} CroftTemplateRecord;

/* The one with the source, size and initrd of @wanted, or NULL. Only its items are filled in. */
CroftTemplateRecord *croft_records_find_template(CroftHost *host,
                                                 const CroftTemplateRecord *wanted);

CROFT_MUST_USE gboolean croft_records_put_template(CroftHost *host,
                                                   const CroftTemplateRecord *template,
                                                   GError **error);
CROFT_MUST_USE gboolean croft_records_touch_template(CroftHost *host, const char *memory_item,
                                                     GError **error);
CROFT_MUST_USE gboolean croft_records_delete_templates(CroftHost *host, const char *source_item,
                                                       GError **error);

/* The sources of those that were used longest ago, and that take the total past @bytes_max. */
GStrv croft_records_list_excess_templates(CroftHost *host, gint64 bytes_max, GError **error);

/* Deletes those last used before that time, or of no record and none of the ids in @images. */
CROFT_MUST_USE gboolean croft_records_prune_templates(CroftHost *host, gint64 used_before,
                                                      const char *images, GError **error);
