/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses between the image's sshd and the host's, and sets it up for one key. */
#pragma once

#include "agent/base/failure.h"
#include "agent/base/paths.h"
#include "channel/buffer.h"

#define SSHD_KEYS_FOLDER AGENT_RUN_DIR "/ssh"
#define SSHD_N_USERS 3

typedef struct {
    bool as_image_user; /* a login as "user" is to get the image's user */
    bool has_tools;     /* the host's are on the sessions' PATH */
    CroftBuffer key_files[SSHD_N_USERS];
    char key_prefix[sizeof SSHD_KEYS_FOLDER + 16]; /* a user's name follows it */
} Sshd;

/* Whether to fetch the host's tools first. */
bool sshd_needs_tools(const Sshd *sshd);

/* Writes the key's files, and fills @command with a request for spawn_command(). */
bool sshd_prepare(Sshd *sshd, const char *key, CroftBuffer *command, Failure *failure);

/* Removes those files. */
void sshd_clear(Sshd *sshd);
