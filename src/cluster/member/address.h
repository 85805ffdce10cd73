/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The IP address at which the other hosts reach this one. */
#pragma once

#include "common/error.h"

/* Returns it in its usual spelling, if this host has it. */
char *croft_host_address_check(const char *text, GError **error);

/* The one from which this host reaches @peer or, for NULL, the rest of the network. */
char *croft_host_address_find(const char *peer, GError **error);

/* https://ADDRESS:PORT */
char *croft_host_address_to_url(const char *address, int port);
