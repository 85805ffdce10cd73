/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Brings one sandbox's or snapshot's copy in S3 up to date: see cluster/s3-record.h. */
#pragma once

#include "machine/cluster/s3.h"

/* It also succeeds if the sandbox is busy, starts or goes meanwhile. */
CROFT_MUST_USE gboolean croft_s3_copy_update(const CroftS3 *s3, const char *id, GError **error);
