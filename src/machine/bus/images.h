/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "machine/image/build.h"

/* The reply that describes @build, or NULL for NULL. */
GVariant *croft_reply_build(const CroftBuild *build, GError **error);
