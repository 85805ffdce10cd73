/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The folder of a volume whose server is stopped, on its way to another host. */
#pragma once

#include "machine/base/host.h"

CROFT_MUST_USE gboolean croft_volume_folder_send(CroftHost *host, const char *id, int socket,
                                                 GError **error);

/* Into a folder that was just made. It is durable afterwards. */
CROFT_MUST_USE gboolean croft_volume_folder_receive(CroftHost *host, const char *id, int socket,
                                                    GError **error);
