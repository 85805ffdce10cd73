/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pulls an image from a registry. */
#pragma once

#include "machine/image/import.h"
#include "machine/records/registries.h"

/* Starts a build of @spec's source. @disk is that of its sandbox, or 0. */
CroftBuild *croft_pull_start(const CroftBuild *spec, gint64 disk, GError **error);

/*
 * Within any build that has no sandbox yet, and has none afterwards. @login, unless it is NULL,
 * takes the place of the owner's; its name is not used.
 */
CROFT_MUST_USE gboolean croft_pull_fetch(CroftBuild *build, const char *reference,
                                         const CroftRegistryLogin *login, gint64 disk,
                                         CroftFetched *fetched, GError **error);

/* If @name is a registry's and the owner lacks it, waits for a pull. Callers share that. */
CROFT_MUST_USE gboolean croft_pull_if_missing(CroftHost *host, const CroftOwner *owner,
                                              const char *name, GError **error);
