/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A build's context: a folder less what its .dockerignore leaves out, and a Dockerfile. */
#pragma once

#include "client/http.h"

#define CROFT_DOCKERFILE_BYTES_MAX (16 * 1024 * 1024)

/* The Dockerfile's path in what is sent, wherever it came from. */
#define CROFT_CONTEXT_DOCKERFILE ".croft.Dockerfile"

typedef struct CroftContext CroftContext;

/* Reads the Dockerfile and the ignore file. @dockerfile is a path, "-", or NULL for @folder's. */
CroftContext *croft_context_open(const char *folder, const char *dockerfile, GError **error);
void croft_context_free(CroftContext *context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftContext, croft_context_free)

/* Writes it as a tar, in the order of names, to a request that has been begun. */
CROFT_MUST_USE gboolean croft_context_send(const CroftContext *context, CroftHttp *http,
                                           GError **error);
