/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One journal entry for each request, with nothing in it that would let a reader in. */
#pragma once

#include "gateway/request.h"

void croft_journal_request(const CroftRequest *request);
