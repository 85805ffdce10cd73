/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The records of croft-machined, in /var/lib/croft/records/machine.db. */
#pragma once

#include "common/database.h"

CroftDatabase *croft_records_open(GError **error);

/* As croft_database_open() takes them. */
extern const char *const croft_records_migrations[];
