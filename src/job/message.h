/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What croft-snapshotd and a job say to each other: one request, then one answer. An answer
 * with the field "asks" is followed by another such round. Each is a length
 * and an a{sv}, whose values of type h index the descriptors sent with it. A job can open nothing,
 * so these descriptors are all that it reaches.
 */
#pragma once

#include <gio/gunixfdlist.h>

#include "common/error.h"

/* An upgrade replaces croft-job under a croft-snapshotd that is still running. */
#define CROFT_JOB_VERSION 2
#define CROFT_MESSAGE_BYTES_MAX (1 << 20)
#define CROFT_MESSAGE_FDS_MAX 64

#define CROFT_MEMORY_FILES_MAX 16
#define CROFT_LAYERS_MAX 256

/* @fds may be NULL. A floating @fields is taken. */
CROFT_MUST_USE gboolean croft_message_send(int socket, GVariant *fields, GUnixFDList *fds,
                                           GError **error);

/* Descriptors that came with it are added to @fds, or closed if that is NULL. */
GVariant *croft_message_receive(int socket, GUnixFDList *fds, GError **error);

/* Letters, digits, hyphens, underscores and inner dots: a name that cannot leave its folder. */
gboolean croft_memory_file_name_is_valid(const char *name);

/* "sha256:" and 64 lower-case hexadecimal digits. */
gboolean croft_digest_is_valid(const char *digest);
