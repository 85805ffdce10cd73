/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What an owner sees of their builds. Each returns a floating value. */
#pragma once

#include "machine/records/owners.h"

GVariant *croft_build_describe(CroftHost *host, const CroftOwner *owner, const char *id,
                               GError **error);
GVariant *croft_builds_describe(CroftHost *host, gint64 owner, GError **error);

/* The lines after that number. If there are none, it waits up to @wait for any change. */
GVariant *croft_build_get_log(CroftHost *host, const CroftOwner *owner, const char *id,
                              gint64 after, GTimeSpan wait, GError **error);
