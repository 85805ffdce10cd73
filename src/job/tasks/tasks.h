/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tasks that a request can name. */
#pragma once

#include "job/job.h"

CROFT_MUST_USE gboolean croft_job_export(CroftJob *job, GError **error);
CROFT_MUST_USE gboolean croft_job_import(CroftJob *job, GError **error);
CROFT_MUST_USE gboolean croft_job_import_image(CroftJob *job, GError **error);
CROFT_MUST_USE gboolean croft_job_make_kernel_disk(CroftJob *job, GError **error);
CROFT_MUST_USE gboolean croft_job_read_disk(CroftJob *job, GError **error);
