/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which versions of Croft may be in one cluster. */
#pragma once

#include <glib.h>

/* A release is MAJOR.MINOR, and works with the one before and the one after it. */
gboolean croft_releases_are_compatible(const char *one, const char *other);
