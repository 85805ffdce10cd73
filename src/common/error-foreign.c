/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Errors of GIO and D-Bus. Apart from error.c, so that a program without them loads no GIO. */
#include "common/error.h"

void croft_error_register(void)
{
    for (int code = 0; code < CROFT_N_ERRORS; code++)
        g_dbus_error_register_error(CROFT_ERROR, code, croft_error_lookup(code)->bus_name);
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
        /* The service died during the call, so it may have acted. */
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
    return croft_error_lookup(classify(error));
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
