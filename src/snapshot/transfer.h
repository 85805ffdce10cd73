/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Snapshots leave and enter the store as archives. */
#pragma once

#include "snapshot/store.h"

/* @memory_id may be "". @notes is a{ss}. */
CROFT_MUST_USE gboolean croft_transfer_export(CroftStore *store, const char *disk_id,
                                              const char *memory_id, GVariant *notes, int archive,
                                              GError **error);

/* Returns the floating a{sv} of the method Import. */
GVariant *croft_transfer_import(CroftStore *store, const char *holder, int archive,
                                gboolean trusted, GError **error);
