/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A copy in the S3 store. Each host writes only below its own name, so nothing needs a lock:
 *
 *   HOST/items/NAME    one item, as croft_store_write_item() has it
 *   HOST/records/ID    JSON: "version"; "record", as in records/dump.h; "time", of the items;
 *                      "items", whose "disk" and "memory" each list an "object", its "id" if it is
 *                      sealed, and then its ancestors; and "revision"
 *
 * The revision is that of a sandbox's entry in the directory while the copy was current, or 0. The
 * entry is written again before the sandbox next starts. So a copy whose revision the entry still
 * has is of memory that has not run, however the host ended.
 */
#pragma once

#include "machine/base/host.h"

#define CROFT_S3_RECORD_VERSION 1
#define CROFT_S3_ITEMS "items/"
#define CROFT_S3_RECORDS "records/"

/* Call it under a sandbox's lock, before its memory runs or its disk changes. */
CROFT_MUST_USE gboolean croft_s3_record_outdate(CroftHost *host, const char *id, GError **error);

/* Adds the member "copy" to the description of a sandbox or a snapshot, if it has one. */
void croft_s3_record_describe(CroftHost *host, const char *id, GVariantBuilder *fields);
