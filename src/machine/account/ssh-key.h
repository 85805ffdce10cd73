/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* OpenSSH public keys, as people paste them. */
#pragma once

#include "common/error.h"

#define CROFT_SSH_KEY_BYTES_MAX 16384

/* Returns "TYPE BASE64", with nothing that sshd would take for an option or a second key. */
char *croft_ssh_key_clean(const char *text, GError **error);
