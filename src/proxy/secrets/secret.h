/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A key, the header that carries it, and the one upstream that it may be sent to. */
#pragma once

#include "common/error.h"

#define CROFT_SECRET_VALUE_MAX 8192
#define CROFT_SECRET_UPSTREAM_MAX 2048
#define CROFT_SECRET_HEADER_MAX 128 /* the name, and the prefix */

typedef struct {
    char *upstream, *header, *prefix, *value;
    /* The upstream's parts. */
    char *host;      /* a name in ASCII, or an address */
    char *authority; /* for the Host header */
    guint16 port;
    char *path; /* as it was written; it may be empty */
} CroftSecret;

/* Validates the arguments. No error quotes the value. */
CroftSecret *croft_secret_new(const char *upstream, const char *header, const char *prefix,
                              const char *value, GError **error);
void croft_secret_free(CroftSecret *secret);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSecret, croft_secret_free)

/* Whether some server might take a part of @path for "..". */
gboolean croft_path_may_traverse(const char *path, gsize length);

/* Whether the header is hop-by-hop or set by the proxy, and so is never passed on. */
gboolean croft_header_is_reserved(const char *name);
