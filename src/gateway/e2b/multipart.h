/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads multipart/form-data (RFC 7578) as it comes, holding back no more than a part's head. */
#pragma once

#include "common/error.h"

#define CROFT_MULTIPART_BOUNDARY_MAX 70
#define CROFT_MULTIPART_HEAD_MAX (16 * 1024)
#define CROFT_MULTIPART_PARTS_MAX 10000

typedef enum {
    CROFT_MULTIPART_NONE, /* feed it more */
    CROFT_MULTIPART_BEGIN,
    CROFT_MULTIPART_DATA,
    CROFT_MULTIPART_END,
} CroftMultipartKind;

/* What it points to lasts until the next call. */
typedef struct {
    CroftMultipartKind kind;
    const char *name, *filename; /* of a BEGIN; either may be NULL */
    const guint8 *data;
    gsize size;
} CroftMultipartEvent;

typedef struct CroftMultipart CroftMultipart;

CroftMultipart *croft_multipart_new(const char *boundary, GError **error);
void croft_multipart_free(CroftMultipart *multipart);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMultipart, croft_multipart_free)

void croft_multipart_feed(CroftMultipart *multipart, const void *data, gsize size);
CROFT_MUST_USE gboolean croft_multipart_next(CroftMultipart *multipart, CroftMultipartEvent *event,
                                             GError **error);

/* Fails unless the closing boundary has been read. */
CROFT_MUST_USE gboolean croft_multipart_finish(CroftMultipart *multipart, GError **error);
