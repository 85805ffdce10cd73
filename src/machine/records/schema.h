/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tables of machine.db, and the migrations from each released version. */
#pragma once

#define CROFT_RECORDS_FIRST_VERSION 4

/* As croft_database_open() takes them. */
extern const char *const croft_records_migrations[];
