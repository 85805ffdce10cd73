/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Makes this host's images agree with the cluster's catalogue. One that the catalogue has never had
 * is new, and takes its name. One that it had, and has no longer, was replaced or removed.
 */
#pragma once

#include "machine/cluster/remote.h"

void croft_image_sync_start(CroftHost *host);
void croft_image_sync_stop(CroftHost *host);

/* It is also done after each change, and again after a failure. */
CROFT_MUST_USE gboolean croft_image_sync_now(CroftHost *host, GError **error);

/* An image whose name means another in the cluster gets a new name. */
CROFT_MUST_USE gboolean croft_images_join(CroftHost *host, GPtrArray *notes, GError **error);

/* Has another host fetch what only this one has. A failure is logged. */
void croft_images_hand_over(CroftHost *host);

/* Every image here becomes this host's own. */
CROFT_MUST_USE gboolean croft_images_leave(CroftHost *host, GError **error);

#define CROFT_IMAGES_FETCH "images.fetch"
GVariant *croft_images_serve_fetch(CroftRemoteCall *call, GError **error);
