/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What each sandbox was refused recently. It is kept in memory, and any thread may call. */
#pragma once

#include "common/range.h"

#define CROFT_REFUSALS_MAX 64
/* Beyond this, the sandbox with the oldest refusals is evicted. */
#define CROFT_REFUSALS_SANDBOXES_MAX 4096

typedef struct CroftRefusals CroftRefusals;

CroftRefusals *croft_refusals_new(void);
void croft_refusals_free(CroftRefusals *refusals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftRefusals, croft_refusals_free)

/* A repeat is counted, and becomes the newest. @port is 0 if there is none. */
void croft_refusals_add(CroftRefusals *refusals, const char *sandbox, const char *kind,
                        const char *target, guint port, const char *reason);

/* A floating aa{sv}, as GetRefusals gives it. */
GVariant *croft_refusals_describe(CroftRefusals *refusals, const char *sandbox);
