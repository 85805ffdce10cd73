/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Why an operation failed, as its END record reports it. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *code; /* from the error table */
    char message[768];
} Failure;

/* Both return false, so that they can be returned. The second takes its code and cause from errno.
 */
bool fail(Failure *failure, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool fail_errno(Failure *failure, const char *action, const char *subject);
