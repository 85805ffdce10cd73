/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the file operations share. */
#pragma once

#include "gateway/e2b/call.h"

/* From a record with the fields of file.stat: E2B's EntryInfo, and its metadata. Both float. */
GVariant *croft_e2b_describe_entry(const CroftRecord *record);
GVariant *croft_e2b_describe_metadata(const CroftRecord *record);

/*
 * Passes the body's @member on as @field, with the user. An empty path means the home folder, and
 * protobuf omits empty members.
 */
CROFT_MUST_USE gboolean croft_e2b_add_path(CroftE2bCall *call, const char *member,
                                           const char *field, GError **error);

/* Answers with what call->guest gives for file.read, of the query's path. */
gboolean croft_e2b_reply_file(CroftE2bCall *call, GError **error);

/* Answers with what @describe makes of each of its records: a list, in an object if it has a @name.
 */
gboolean croft_e2b_reply_records(CroftE2bCall *call, const char *name,
                                 GVariant *(*describe)(const CroftRecord *), GError **error);
