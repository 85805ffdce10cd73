/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the administrator asks of the host as a whole. The results are floating. */
#pragma once

#include "machine/base/host.h"

GVariant *croft_admin_status(CroftHost *host, GError **error);
GVariant *croft_admin_collect(CroftHost *host, GError **error);
GVariant *croft_admin_diagnose(CroftHost *host);

/* Both go through every sandbox, and then report the first that failed. */
CROFT_MUST_USE gboolean croft_admin_save_all(CroftHost *host, GError **error);
CROFT_MUST_USE gboolean croft_admin_restore_all(CroftHost *host, GError **error);

/*
 * The same two, but the host stays closed across restarts, and first lets sandboxes run for @grace.
 */
CROFT_MUST_USE gboolean croft_admin_drain(CroftHost *host, GTimeSpan grace, GError **error);
CROFT_MUST_USE gboolean croft_admin_undrain(CroftHost *host, GError **error);

/* A drain that first moves what it can. The result is as in evacuate.h, and is not floating. */
GVariant *croft_admin_evacuate(CroftHost *host, GTimeSpan grace, GError **error);

/* Closes the host if the records say that it was drained. */
CROFT_MUST_USE gboolean croft_admin_recall_drain(CroftHost *host, GError **error);

/* At the start: takes over the machines that records name, and ends the others. */
CROFT_MUST_USE gboolean croft_admin_recover(CroftHost *host, GError **error);
