/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A build's sandbox: isolated, without its owner's variables, and hidden from them. */
#pragma once

#include "machine/base/size-request.h"
#include "machine/image/build.h"
#include "machine/sandbox/capture.h"

/* The administrator's image that pulls and Dockerfiles run in. */
#define CROFT_BUILDER_IMAGE "builder"

CroftStoreItem *croft_builder_get_image(CroftHost *host, GError **error);
/* Whether there is one. It fetches nothing from another host. */
CROFT_MUST_USE gboolean croft_builder_check_image(CroftHost *host, GError **error);

/* What @request makes of the host's default size with a build's default disk. */
CROFT_MUST_USE gboolean croft_builder_choose_size(CroftHost *host, const CroftOwner *owner,
                                                  const CroftSizeRequest *request, CroftSize *size,
                                                  GError **error);

/*
 * Starts it over a sealed @disk, whose size is the least that it gets. With @from_pool it is a
 * clone of the disk's template, which pays for a disk that is used often; otherwise it boots.
 */
CROFT_MUST_USE gboolean croft_builder_start(CroftBuild *build, CroftStoreItem *disk,
                                            const CroftSize *size, gboolean from_pool,
                                            GError **error);

/* A sealed copy of it, which goes on running. */
CROFT_MUST_USE gboolean croft_builder_copy(CroftBuild *build, gboolean with_memory, CroftCopy *copy,
                                           GError **error);

/* Deletes it, and returns its disk, whole and sealed. It may then be started again. */
CroftStoreItem *croft_builder_finish(CroftBuild *build, GError **error);
