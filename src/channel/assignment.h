/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A guest's files of NAME="value" lines, which the agent reads there and a job on its disk. */
#pragma once

#include <stddef.h>

#define CROFT_IMAGE_ENV_FILE "/etc/croft/image.env"
/* The two of its variables that choose the user and the folder of a request. */
#define CROFT_IMAGE_USER "CROFT_IMAGE_USER"
#define CROFT_IMAGE_FOLDER "CROFT_IMAGE_FOLDER"
#define CROFT_DEFAULT_USER "user"

/* What has a backslash before it between double quotes. */
#define CROFT_ASSIGNMENT_ESCAPED "\"\\$`"

/* 0 unless @entry starts with a name that a shell accepts, and an equals sign. */
size_t croft_assignment_measure_name(const char *entry);

/* The next NAME=value, unquoted in place, or NULL. Other lines are skipped. Moves @text on. */
char *croft_assignment_next(char **text);
