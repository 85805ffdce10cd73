/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A command's variables: ours, then the image's, the sandbox's and its own. The sandbox's one home
 * is a file of NAME="value" lines, in the quoting that sh and systemd's EnvironmentFile= read
 * alike.
 */
#pragma once

#include "agent/base/failure.h"
#include "agent/base/paths.h"
#include "channel/assignment.h"
#include "channel/buffer.h"

#define ENVIRONMENT_FILE AGENT_RUN_DIR "/env"
/* The image's variables as we read them, for login shells. */
#define ENVIRONMENT_IMAGE_SCRIPT AGENT_RUN_DIR "/image.sh"

/* With $HOME before it, the PATH that the image's replaces or extends. */
#define ENVIRONMENT_PATH_AFTER_HOME                                                                \
    "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/games:/"  \
    "usr/games"

/* Borrows its strings, or points into @file. */
typedef struct {
    char **entries; /* ends with NULL */
    size_t count;
    CroftBuffer file;
} Environment;

/* Replaces the file at @path with the request's env fields, and those of @defaults that neither it
 * nor the image sets. @in_place is quicker, and is for when no reader can be running. */
bool environment_save(const char *path, CroftFields request, const char *const *defaults,
                      bool in_place, Failure *failure);

/* @entry is NAME=value, and takes the place of any other of its name. */
void environment_set(Environment *environment, const char *entry);

/* Read once, and again after each change that a build makes. */
const Environment *environment_of_image(void);
void environment_reload_image(void);

/* Sets our variables, then the image's, then the sandbox's. */
void environment_load(Environment *environment);

/* The PATH=value to set after all others, in @text. @home stands in for a missing HOME. */
const char *environment_make_path(const Environment *environment, const char *home,
                                  CroftBuffer *text);

const char *environment_get(const Environment *environment, const char *name);
/* Whether setting @entry would replace one that was loaded. */
bool environment_overrides(const Environment *environment, const char *entry);
void environment_clear(Environment *environment);
