/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What guests wrote to their consoles. A sandbox's log goes on from one machine to the next. */
#pragma once

#include "api/limits.h"
#include "common/quantity.h"

/* The end of a file, which may be missing. */
GBytes *croft_console_read_file(const char *path);

/* The end of what earlier machines of @sandbox wrote, and then @machine. Either may be NULL. */
GBytes *croft_console_read(const char *sandbox, const char *machine);

/* Adds the machine's log to the sandbox's, before the machine goes. */
void croft_console_keep(const char *sandbox, const char *machine);
void croft_console_write(const char *sandbox, GBytes *text);
void croft_console_remove(const char *sandbox);

/* Adds the last line of the machine's console to an error of a guest that did not boot. */
void croft_console_explain(const char *machine, GError **error);
