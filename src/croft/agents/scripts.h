/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Shell scripts for the guest. Each is run as: sh -c SCRIPT NAME ARGUMENT...
 * In a script, @CROFT_NAME@ stands for the constant below.
 */
#pragma once

#include <glib.h>

/* Where the live view is served, on the guest's loopback. */
#define CROFT_DESKTOP_PORT 6080
#define CROFT_DESKTOP_SECONDS 600
#define CROFT_DESKTOP_STATUS_MISSING 69

/*
 * start | screenshot (a PNG on stdout) | click X Y [BUTTON [COUNT]] | type (from stdin) |
 * key KEY... | open URL. Each starts the desktop if need be, and says on stderr why it failed.
 */
extern const char croft_desktop_script[];

extern const char croft_prompt_script[];
