/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What gives login shells and sudo the variables and limits of any other command. */
#pragma once

#include "agent/process/environment.h"

/* A command's own variables that a login shell would replace: their names, and a copy of PATH. */
#define LOGIN_OWN_NAMES "CROFT_OWN_VARIABLES"
#define LOGIN_OWN_PATH "CROFT_OWN_PATH"

/* A command's soft limit. No higher, since some programs close every descriptor up to it. */
#define LOGIN_OPEN_FILES 65536

/* For /etc/profile.d. */
extern const char login_script[];

/* At each boot. Sets errno. */
bool login_install(void);
