/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Volumes, apart from the sandboxes that have them: see mounts.h. @name may also be an id. */
#pragma once

#include "machine/records/volumes.h"

/* These give a floating a{sv}, or aa{sv}. */
GVariant *croft_volume_create(CroftHost *host, const CroftOwner *owner, const char *name,
                              gint64 size, gboolean for_e2b, GError **error);
GVariant *croft_volume_describe(CroftHost *host, const CroftOwner *owner, const char *name,
                                GError **error);
GVariant *croft_volumes_list(CroftHost *host, const CroftOwner *owner, GError **error);

CROFT_MUST_USE gboolean croft_volume_resize(CroftHost *host, const CroftOwner *owner,
                                            const char *name, gint64 size, GError **error);

/* WRONG_STATE while a sandbox has it. */
CROFT_MUST_USE gboolean croft_volume_delete(CroftHost *host, const CroftOwner *owner,
                                            const char *name, GError **error);

/* Removes the files of deleted volumes that a crash or a failure left. A CroftJobFunc. */
void croft_volumes_collect(CroftHost *host, const char *unused);

/* Returns the stream of a file or archive operation, or -1. It adds to @request. */
CROFT_MUST_USE int croft_volume_open_stream(CroftHost *host, const CroftOwner *owner,
                                            const char *name, GByteArray *request, GError **error);
