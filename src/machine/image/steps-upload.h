/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The files of COPY steps: a tar under a hash that the client states, and so for its owner alone.
 * Each is a store item in the owner's build cache, which counts it, bounds it and lets it expire.
 */
#pragma once

#include "machine/account/rights.h"
#include "machine/cluster/remote.h"
#include "machine/node/store.h"

typedef struct {
    CroftOwner owner;
    char hash[64 + 1];
} CroftUpload;

/* NULL if the owner has none. */
CroftStoreItem *croft_upload_find(CroftHost *host, const CroftOwner *owner, const char *hash);
/* The same, from any host of the cluster. */
CroftStoreItem *croft_upload_obtain(CroftHost *host, const CroftOwner *owner, const char *hash);
#define CROFT_UPLOAD_FIND "uploads.find"
GVariant *croft_upload_serve_find(CroftRemoteCall *call, GError **error);

CROFT_MUST_USE int croft_upload_open(const CroftStoreItem *upload, GError **error);

/* A token that needs no record, and its reverse. */
char *croft_upload_sign(CroftHost *host, const CroftRights *rights, const char *hash,
                        GError **error);
CROFT_MUST_USE gboolean croft_upload_verify(CroftHost *host, const char *token, CroftUpload *upload,
                                            GError **error);

/* The member that a token says made it, which alone can verify it; or NULL. */
char *croft_upload_get_issuer(const char *token);

/* Returns a stream that takes DATA until EOF and answers with END, or -1. */
CROFT_MUST_USE int croft_upload_receive(CroftHost *host, const CroftUpload *upload, GError **error);
