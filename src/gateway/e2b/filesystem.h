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

/* Answers with a list named @name: what @describe makes of each of call->guest's records. */
gboolean croft_e2b_reply_records(CroftE2bCall *call, const char *name,
                                 GVariant *(*describe)(const CroftRecord *), GError **error);
