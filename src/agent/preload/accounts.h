/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The variables with which the agent tells the preloaded library that it is in sshd. */
#pragma once

/* The account that a login as "user" gets. */
#define PRELOAD_USER "CROFT_SSHD_USER"
/* Every account's shell. */
#define PRELOAD_SHELL "CROFT_SSHD_SHELL"
