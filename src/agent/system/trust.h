/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The administrator's certificate authority, installed as update-ca-certificates would do it. */
#pragma once

#include "agent/base/failure.h"
#include "channel/record.h"

#define TRUST_PEM_MAX (256 * 1024)

/* Only a bad request fails. What a full disk prevents is tried again at the next call. */
bool trust_apply(CroftFields request, Failure *failure);

/* NAME=value entries up to a NULL, for programs that bring their own list of authorities. */
const char *const *trust_list_variables(void);
