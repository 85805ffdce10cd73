/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* /etc/hosts, which a container's image expects its runtime to provide. */
#pragma once

#include <stdbool.h>

#define HOSTS_FILE "/etc/hosts"

/* Adds the usual names that the file at @path lacks. Sets errno. */
bool hosts_complete(const char *path);

/* Makes @hostname resolve, or sudo complains at every call. */
void hosts_set_own_name(const char *hostname);
