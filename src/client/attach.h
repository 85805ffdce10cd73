/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A detached command's output, followed to its end across lost connections. */
#pragma once

#include "client/capture.h"

/* Gets each byte once, in order. Returns FALSE, with errno, if they cannot be written. */
typedef gboolean (*CroftAttachFunc)(gboolean is_stderr, const void *bytes, gsize size,
                                    gpointer data);

/* Starts at the byte @offset, of which NULL is 0. Returns the command's result, or NULL. */
GVariant *croft_attach_follow(const char *sandbox, const char *pid, const char *offset,
                              CroftAttachFunc function, gpointer data, GError **error);

/* The same into @capture or, if that is NULL, to our own streams. */
GVariant *croft_attach_copy(const char *sandbox, const char *pid, const char *offset,
                            CroftCapture *capture, GError **error);
