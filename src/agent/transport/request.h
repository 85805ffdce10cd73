/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Checked access to the fields of a request. */
#pragma once

#include "agent/base/failure.h"
#include "channel/record.h"

/* Fails if the field is absent, empty or longer than a path can be. */
bool request_need_path(CroftFields request, const char *name, Failure *failure);

/* Leaves @value alone if the field is absent, and fails if it is not a number in the range. */
bool request_get_number(CroftFields request, const char *name, int64_t min, int64_t max,
                        int64_t *value, Failure *failure);
