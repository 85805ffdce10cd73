/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The file and archive operations of docs/channel.md, on a volume. */
#pragma once

#include "volume/call.h"

typedef gboolean (*CroftVolumeOperation)(CroftVolumeCall *call, GError **error);

/* NULL if there is none of that name. */
CroftVolumeOperation croft_volume_find_operation(const char *name);
