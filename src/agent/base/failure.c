/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/base/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fail(Failure *failure, const char *code, const char *format, ...)
{
    va_list args;

    failure->code = code;
    va_start(args, format);
    vsnprintf(failure->message, sizeof failure->message, format, args);
    va_end(args);
    return false;
}

static const char *code_of(int cause)
{
    switch (cause) {
    case ENOENT:
        return "not_found";
    case EACCES:
    case EPERM:
    case EROFS:
        return "forbidden";
    case ENOSPC:
    case EDQUOT:
        return "disk_full";
    case EFBIG:
        return "too_large";
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
        return "limit_reached";
    case EBUSY:
    case EEXIST:
    case EINVAL:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case ENOTEMPTY:
    case ETXTBSY:
    case EXDEV:
        return "invalid_request";
    default:
        return "internal";
    }
}

bool fail_errno(Failure *failure, const char *action, const char *subject)
{
    return fail(failure, code_of(errno), "Cannot %s \"%.512s\": %s", action, subject,
                strerror(errno));
}
