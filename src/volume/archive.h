/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Folders of a volume as tars. Names are bytes, so these need the locale "C" for characters. */
#pragma once

#include "volume/call.h"

CROFT_MUST_USE gboolean croft_volume_pack(CroftVolumeCall *call, GError **error);
CROFT_MUST_USE gboolean croft_volume_unpack(CroftVolumeCall *call, GError **error);
