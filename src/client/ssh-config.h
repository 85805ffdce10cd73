/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What OpenSSH must be told to reach NAME.croft, and Croft's part of the user's ssh config. */
#pragma once

#include "common/error.h"

#define CROFT_SSH_SUFFIX ".croft"

/* The public half of the user's key for sandboxes, which is made if there is none. */
char *croft_ssh_public_key(GError **error);

/*
 * "Keyword value" for each setting but User. @program is this one's absolute path, and @profile
 * may be NULL. With @image_user, a login as "user" gets the image's user.
 */
char **croft_ssh_settings(const char *program, const char *profile, gboolean image_user,
                          GError **error);

/* A Host section with @settings. */
char *croft_ssh_section(char **settings);

/*
 * Puts @section between Croft's marks in @config, which go on top if it has none; with NULL,
 * takes the marks and what is between them out. No other byte changes. @is_new says that the file
 * did not exist: the marks remember that, and removing them sets it again.
 */
CROFT_MUST_USE gboolean croft_ssh_edit(GString *config, const char *section, gboolean *is_new,
                                       GError **error);
