/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Merges layers in the background, after the call that sealed them, one at a time. */
#pragma once

#include "common/service.h"
#include "snapshot/store.h"

typedef struct CroftMerger CroftMerger;

CroftMerger *croft_merger_new(CroftService *service, CroftStore *store);
void croft_merger_free(CroftMerger *merger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMerger, croft_merger_free)

void croft_merger_add(CroftMerger *merger, const char *id);

/* For merges that a crash, a stop or a full disk cut short. */
CROFT_MUST_USE gboolean croft_merger_add_all(CroftMerger *merger, GError **error);
