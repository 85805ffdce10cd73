/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Builds an image from a Dockerfile, with buildah in the builder. */
#pragma once

#include "machine/base/size-request.h"
#include "machine/image/build.h"

typedef struct {
    const char *file; /* these three may be NULL */
    const char *target;
    GVariant *arguments; /* a{ss} */
    gboolean no_cache;
    CroftSizeRequest size;
} CroftDockerfileRequest;

/* Reads @context to its end, and starts the build. */
CroftBuild *croft_dockerfile_start(const CroftBuild *spec, const CroftDockerfileRequest *request,
                                   int context, GError **error);
