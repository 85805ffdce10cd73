/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Owners. Each Unix user who calls becomes one. */
#pragma once

#include "machine/host.h"

typedef struct {
    gint64 id;
    gboolean is_root; /* reaches any sandbox by its id */
} CroftOwner;

CROFT_MUST_USE gboolean croft_owner_for_user(CroftHost *host, uid_t uid, CroftOwner *owner,
                                             GError **error);
