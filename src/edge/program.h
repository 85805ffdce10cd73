/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Running openssl and haproxy. */
#pragma once

#include "common/error.h"

/* Returns its standard output. If it fails, the error has its standard error. */
char *croft_edge_program_run(const char *const *argv, GError **error);

#define croft_run(error, ...)                                                                      \
    croft_edge_program_run((const char *const[]){__VA_ARGS__, NULL}, error)

/* The same, for when only success matters. */
gboolean croft_edge_program_succeeds(const char *const *argv, GError **error);

#define croft_succeeds(error, ...)                                                                 \
    croft_edge_program_succeeds((const char *const[]){__VA_ARGS__, NULL}, error)
