/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One journal entry for each request, with nothing in it that would let a reader in. */
#pragma once

#include "gateway/http/request.h"

void croft_access_log_write(const CroftHttpRequest *request);
