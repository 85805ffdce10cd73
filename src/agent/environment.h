/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The sandbox's variables. Their one home is a file of NAME="value" lines, in the quoting that
 * sh and systemd's EnvironmentFile= read alike.
 */
#pragma once

#include "agent/agent.h"
#include "agent/failure.h"
#include "channel/buffer.h"

#define ENVIRONMENT_FILE AGENT_RUN_DIR "/env"
/* The image's own, below them. Two of these choose the user and the folder of a command. */
#define ENVIRONMENT_IMAGE_FILE "/etc/croft/image.env"

/* Names the variables of a command that override the sandbox's, so that a login shell keeps them.
 */
#define ENVIRONMENT_OWN "CROFT_OWN_VARIABLES"

/* For /etc/profile.d. */
extern const char environment_profile_script[];

/* Borrows its strings, or points into @file. */
typedef struct {
    char **entries; /* ends with NULL */
    size_t count;
    CroftBuffer file;
} Environment;

/* Replaces the file at @path with the request's env fields. @in_place is quicker, and is for
 * when no reader can be running. */
bool environment_save(const char *path, CroftFields request, bool in_place, Failure *failure);

/* @entry is NAME=value, and takes the place of any other of its name. */
void environment_set(Environment *environment, const char *entry);

/* Read once. */
const Environment *environment_of_image(void);

/* Sets the image's variables, then the sandbox's. */
void environment_load(Environment *environment);
const char *environment_get(const Environment *environment, const char *name);
/* Whether setting @entry would replace one that was loaded. */
bool environment_overrides(const Environment *environment, const char *entry);
void environment_clear(Environment *environment);
