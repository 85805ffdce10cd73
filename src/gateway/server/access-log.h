/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes one journal entry for each request. It never holds a key or another secret. */
#pragma once

#include "gateway/http/request.h"

void croft_access_log_write(const CroftHttpRequest *request);
