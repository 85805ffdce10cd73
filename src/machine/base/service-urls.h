/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a guest finds the services that its channel offers. */
#pragma once

#define CROFT_GUEST_SERVICE_ADDRESS "127.0.0.74"
#define CROFT_GUEST_API_URL "http://" CROFT_GUEST_SERVICE_ADDRESS ":7470"
#define CROFT_GUEST_SECRETS_URL "http://" CROFT_GUEST_SERVICE_ADDRESS ":7471"
