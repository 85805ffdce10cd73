/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The one error table: a code means the same over D-Bus, REST and the command line. */
#pragma once

#include <gio/gio.h>
#include <syslog.h>

#define CROFT_MUST_USE G_GNUC_WARN_UNUSED_RESULT

#define CROFT_ERROR (croft_error_quark())

typedef enum {
    CROFT_ERROR_INTERNAL,
    CROFT_ERROR_INVALID_REQUEST,
    CROFT_ERROR_UNAUTHORIZED,
    CROFT_ERROR_FORBIDDEN,
    CROFT_ERROR_NOT_FOUND,
    CROFT_ERROR_METHOD_NOT_ALLOWED,
    CROFT_ERROR_NAME_TAKEN,
    CROFT_ERROR_WRONG_STATE,
    CROFT_ERROR_TOO_LARGE,
    CROFT_ERROR_RATE_LIMITED,
    CROFT_ERROR_LIMIT_REACHED,
    CROFT_ERROR_INTERRUPTED,
    CROFT_ERROR_NO_READY_MACHINE,
    CROFT_ERROR_CAPACITY_EXCEEDED,
    CROFT_ERROR_UNAVAILABLE,
    CROFT_ERROR_DISK_FULL, /* the guest's disk; the host's is CAPACITY_EXCEEDED */
    CROFT_ERROR_BUDGET_EXHAUSTED,
    CROFT_ERROR_IDEMPOTENCY_CONFLICT,
    CROFT_ERROR_NOT_LISTENING,
    CROFT_N_ERRORS
} CroftError;

typedef struct {
    const char *code;
    const char *bus_name;
    guint http_status;
    int exit_status;
    gboolean retryable;
} CroftErrorInfo;

GQuark croft_error_quark(void);
const CroftErrorInfo *croft_error_lookup(CroftError code);

/* Registers our error names with GDBus. Call it before any bus call. */
void croft_error_register(void);

/* Errors of other domains are classed too: a full disk, a service that is down, or internal. */
const CroftErrorInfo *croft_error_info(const GError *error);

/* Unknown codes are internal errors. */
CroftError croft_error_from_code(const char *code);

/* Moves an error of any domain into ours, without GDBus's prefix. */
void croft_error_normalize(GError *error);

/* Both return FALSE, so that they can be returned. The second appends the text of errno. */
gboolean croft_fail(GError **error, CroftError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
gboolean croft_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/*
 * Prints a line on standard error, with its @priority if that is the journal. Unlike with g_log(),
 * it is found under the unit even if the process has ended before the journal reads it.
 */
void croft_print_cause(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Untrusted text for a message: quoted, shortened, valid UTF-8, without control characters. */
char *croft_quote(const char *text);
