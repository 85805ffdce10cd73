/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The text of the two tables. Both depend on the settings alone. */
#pragma once

#include "common/network.h"

/* Refused packets are logged to this group, with the reason as their prefix. */
#define CROFT_LOG_GROUP 1
/* So is a sample of the packets between peers, with a prefix that tells which end is being used. */
#define CROFT_LOG_USE_OF_TARGET "target"
#define CROFT_LOG_USE_OF_SOURCE "source"

/* @proxies has a CroftDestination for each address of GuestProxy. */
char *croft_ruleset_of_namespace(const CroftSettings *settings, const GArray *proxies);
char *croft_ruleset_of_host(const CroftSettings *settings, const GArray *proxies);
