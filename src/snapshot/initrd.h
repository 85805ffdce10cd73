/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An initrd is an image's modules.cpio followed by a second cpio, with the agent as /init. */
#pragma once

#include "snapshot/store.h"

#define CROFT_INITRD_PREFIX "initrd-"

/* The path of @image's initrd for the agent now installed, made if need be. @image is locked. */
char *croft_initrd_ensure(const CroftItem *image, GError **error);

/* Removes the initrds that hold other agents, and returns the bytes that they took. */
gint64 croft_initrds_prune(const CroftItem *image);
