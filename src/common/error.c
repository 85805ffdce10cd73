/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/error.h"

#include <errno.h>

#define QUOTE_MAX_CHARACTERS 80

#define BUS(name) "org.croft.Error." name

static const CroftErrorInfo table[CROFT_N_ERRORS] = {
    [CROFT_ERROR_INTERNAL] = {"internal", BUS("Internal"), 500, 1, FALSE},
    [CROFT_ERROR_INVALID_REQUEST] = {"invalid_request", BUS("InvalidRequest"), 400, 2, FALSE},
    [CROFT_ERROR_UNAUTHORIZED] = {"unauthorized", BUS("Unauthorized"), 401, 5, FALSE},
    [CROFT_ERROR_FORBIDDEN] = {"forbidden", BUS("Forbidden"), 403, 5, FALSE},
    [CROFT_ERROR_NOT_FOUND] = {"not_found", BUS("NotFound"), 404, 3, FALSE},
    [CROFT_ERROR_METHOD_NOT_ALLOWED] = {"method_not_allowed", BUS("MethodNotAllowed"), 405, 2,
                                        FALSE},
    [CROFT_ERROR_NAME_TAKEN] = {"name_taken", BUS("NameTaken"), 409, 4, FALSE},
    [CROFT_ERROR_WRONG_STATE] = {"wrong_state", BUS("WrongState"), 409, 4, FALSE},
    [CROFT_ERROR_TOO_LARGE] = {"too_large", BUS("TooLarge"), 413, 6, FALSE},
    [CROFT_ERROR_RATE_LIMITED] = {"rate_limited", BUS("RateLimited"), 429, 6, TRUE},
    [CROFT_ERROR_LIMIT_REACHED] = {"limit_reached", BUS("LimitReached"), 429, 6, FALSE},
    [CROFT_ERROR_INTERRUPTED] = {"interrupted", BUS("Interrupted"), 502, 1, FALSE},
    [CROFT_ERROR_NO_READY_MACHINE] = {"no_ready_machine", BUS("NoReadyMachine"), 503, 1, TRUE},
    [CROFT_ERROR_CAPACITY_EXCEEDED] = {"capacity_exceeded", BUS("CapacityExceeded"), 503, 6, TRUE},
    [CROFT_ERROR_UNAVAILABLE] = {"unavailable", BUS("Unavailable"), 503, 7, TRUE},
    [CROFT_ERROR_DISK_FULL] = {"disk_full", BUS("DiskFull"), 507, 6, FALSE},
    [CROFT_ERROR_BUDGET_EXHAUSTED] = {"budget_exhausted", BUS("BudgetExhausted"), 402, 6, FALSE},
    [CROFT_ERROR_IDEMPOTENCY_CONFLICT] = {"idempotency_conflict", BUS("IdempotencyConflict"), 409,
                                          4, FALSE},
    [CROFT_ERROR_NOT_LISTENING] = {"not_listening", BUS("NotListening"), 502, 7, FALSE},
};

GQuark croft_error_quark(void)
{
    return g_quark_from_static_string("croft-error");
}

const CroftErrorInfo *croft_error_lookup(CroftError code)
{
    return &table[code];
}

CroftError croft_error_from_code(const char *code)
{
    for (int i = 0; i < CROFT_N_ERRORS; i++) {
        if (g_strcmp0(table[i].code, code) == 0)
            return i;
    }
    return CROFT_ERROR_INTERNAL;
}

gboolean croft_fail(GError **error, CroftError code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(CROFT_ERROR, code, format, args));
    va_end(args);
    return FALSE;
}

gboolean croft_fail_errno(GError **error, const char *format, ...)
{
    int cause = errno;
    gboolean full = cause == ENOSPC || cause == EDQUOT;
    va_list args;

    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    return croft_fail(error, full ? CROFT_ERROR_CAPACITY_EXCEEDED : CROFT_ERROR_INTERNAL, "%s: %s",
                      what, g_strerror(cause));
}

void croft_print_cause(int priority, const char *format, ...)
{
    gboolean is_journal = g_log_writer_is_journald(STDERR_FILENO);
    va_list args;

    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);

    /* The journal makes an entry of each line. */
    g_auto(GStrv) lines = g_strsplit(g_strchomp(message), "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (is_journal)
            g_printerr("<%d>%s\n", priority, *line);
        else
            g_printerr("%s\n", *line);
    }
}

char *croft_quote(const char *text)
{
    gsize scanned = strnlen(text, 4 * QUOTE_MAX_CHARACTERS + 4);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)scanned);
    GString *quoted = g_string_new("\"");
    const char *p = valid;

    for (int n = 0; *p != '\0' && n < QUOTE_MAX_CHARACTERS; n++, p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        if (g_unichar_iscntrl(c))
            g_string_append_printf(quoted, "\\x%02x", c);
        else
            g_string_append_unichar(quoted, c);
    }
    g_string_append(quoted, *p != '\0' ? "...\"" : "\"");
    return g_string_free(quoted, FALSE);
}
