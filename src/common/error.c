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
};

GQuark croft_error_quark(void)
{
    static gsize quark;

    if (g_once_init_enter(&quark)) {
        GQuark made = g_quark_from_static_string("croft-error");
        for (int code = 0; code < CROFT_N_ERRORS; code++)
            g_dbus_error_register_error(made, code, table[code].bus_name);
        g_once_init_leave(&quark, made);
    }
    return (GQuark)quark;
}

static CroftError classify_bus_error(int code)
{
    switch (code) {
    case G_DBUS_ERROR_ACCESS_DENIED:
        return CROFT_ERROR_FORBIDDEN;
    case G_DBUS_ERROR_LIMITS_EXCEEDED:
        return CROFT_ERROR_RATE_LIMITED;
    case G_DBUS_ERROR_INVALID_ARGS:
        return CROFT_ERROR_INVALID_REQUEST;
    case G_DBUS_ERROR_NO_REPLY:
        /* The service died with the call in hand, so it may have acted. */
        return CROFT_ERROR_INTERRUPTED;
    default:
        return CROFT_ERROR_UNAVAILABLE;
    }
}

static CroftError classify(const GError *error)
{
    if (error->domain == CROFT_ERROR && error->code >= 0 && error->code < CROFT_N_ERRORS)
        return error->code;
    if (error->domain == G_DBUS_ERROR)
        return classify_bus_error(error->code);
    if (g_error_matches(error, G_IO_ERROR, G_IO_ERROR_NO_SPACE) ||
        g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC))
        return CROFT_ERROR_CAPACITY_EXCEEDED;
    if (g_error_matches(error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT) ||
        g_error_matches(error, G_IO_ERROR, G_IO_ERROR_DBUS_ERROR) ||
        g_error_matches(error, G_IO_ERROR, G_IO_ERROR_CLOSED))
        return CROFT_ERROR_UNAVAILABLE;
    return CROFT_ERROR_INTERNAL;
}

const CroftErrorInfo *croft_error_info(const GError *error)
{
    return &table[classify(error)];
}

CroftError croft_error_from_code(const char *code)
{
    for (int i = 0; i < CROFT_N_ERRORS; i++) {
        if (g_strcmp0(table[i].code, code) == 0)
            return i;
    }
    return CROFT_ERROR_INTERNAL;
}

void croft_error_normalize(GError *error)
{
    g_dbus_error_strip_remote_error(error);
    error->code = classify(error);
    error->domain = CROFT_ERROR;

    /* D-Bus and JSON carry only UTF-8, and a message may hold a file name. */
    char *valid = g_utf8_make_valid(error->message, -1);
    g_free(error->message);
    error->message = valid;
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
