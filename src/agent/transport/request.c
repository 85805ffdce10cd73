/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/transport/request.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

bool request_need_path(CroftFields request, const char *name, Failure *failure)
{
    const char *path = croft_fields_get(request, name);

    if (path == NULL || path[0] == '\0')
        return fail(failure, "invalid_request", "The %s is missing",
                    strcmp(name, "to") == 0 ? "path to move it to" : "path");
    return strlen(path) < PATH_MAX ||
           fail(failure, "invalid_request", "A path may have %d bytes", PATH_MAX - 1);
}

bool request_get_number(CroftFields request, const char *name, int64_t min, int64_t max,
                        int64_t *value, Failure *failure)
{
    if (croft_fields_get(request, name) == NULL)
        return true;

    int64_t number = croft_fields_get_number(request, name, INT64_MIN);
    if (number < min || number > max)
        return fail(failure, "invalid_request", "%s must be a number from %" PRId64 " to %" PRId64,
                    name, min, max);
    *value = number;
    return true;
}
