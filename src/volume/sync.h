/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Puts changes on the host's disk. These take the lock, and do not hold it while they wait. */
#pragma once

#include "volume/fs.h"

/* All names and attributes. */
int croft_fs_sync_names(CroftFs *fs);

/* Those, and what was written to that file. */
int croft_fs_sync_file(CroftFs *fs, guint64 id);

/* Everything. If nothing has changed for @quiet, the next start then need not count the files. */
int croft_fs_sync_all(CroftFs *fs, GTimeSpan quiet);
