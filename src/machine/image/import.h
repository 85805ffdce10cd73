/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From an archive, or from what the builder has resolved or built, to an image in the store. */
#pragma once

#include "machine/image/build.h"
#include "machine/image/spool.h"
#include "machine/sandbox/images.h"

/* Reads @archive to its end, and records the image. */
CroftImage *croft_image_import_own(CroftHost *host, const CroftOwner *owner, const char *name,
                                   int archive, GError **error);

/* An image that has left the builder. */
typedef struct {
    CroftStoreItem *known; /* keeps the layers that the archive leaves out */
    CroftSpoolFile *archive;
    char *digest;
} CroftFetched;

void croft_fetched_clear(CroftFetched *fetched);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftFetched, croft_fetched_clear)

/* Has the builder send the layers of its @result that the owner lacks. */
CROFT_MUST_USE gboolean croft_fetched_receive(CroftFetched *fetched, CroftBuild *build,
                                              GVariant *result, GError **error);

CroftStoreItem *croft_fetched_unpack(const CroftFetched *fetched, CroftBuild *build,
                                     GError **error);

/* Unpacks it, and records it as the build's image, made by @owner. */
CROFT_MUST_USE gboolean croft_fetched_record(const CroftFetched *fetched, CroftBuild *build,
                                             const CroftOwner *owner, GError **error);
