/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps this host's copies in the S3 store current, and removes the unused, on a thread. */
#pragma once

#include "machine/base/host.h"

/* Both do nothing without a store. */
void croft_s3_copier_start(CroftHost *host);
void croft_s3_copier_stop(void);

/* After the stop, for a host that leaves the cluster. A failure is only logged. */
void croft_s3_copier_remove_all(CroftHost *host);
