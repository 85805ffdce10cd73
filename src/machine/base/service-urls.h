/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a guest finds the services that its channel offers. */
#pragma once

#include <glib.h>

#include "channel/host-service.h"

#define CROFT_GUEST_SERVICE_ADDRESS CROFT_HOST_SERVICE_ADDRESS_TEXT
#define CROFT_GUEST_API_URL                                                                        \
    "http://" CROFT_GUEST_SERVICE_ADDRESS ":" G_STRINGIFY(CROFT_HOST_SERVICE_API_PORT)
#define CROFT_GUEST_SECRETS_URL                                                                    \
    "http://" CROFT_GUEST_SERVICE_ADDRESS ":" G_STRINGIFY(CROFT_HOST_SERVICE_SECRETS_PORT)
