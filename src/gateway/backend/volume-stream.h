/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A volume's files, whose server answers as a guest's agent does. */
#pragma once

#include "gateway/backend/guest-stream.h"

/* For the volume that the URL names first. It passes on the request's fields. */
CroftGuestStream *croft_volume_stream_open(CroftHttpRequest *request, const char *operation,
                                           GError **error);
