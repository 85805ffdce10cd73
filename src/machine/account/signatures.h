/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Requests that carry a hash of a sandbox's access token in place of the token. */
#pragma once

#include "machine/base/host.h"

typedef struct {
    const char *signature;
    const char *before, *after; /* what was hashed around the token */
    const char *sandbox;        /* NULL if the request names none */
} CroftSignedRequest;

/* A floating a{sv}, as CheckSignature gives it. Whether the key still holds is found at its use. */
GVariant *croft_signature_check(CroftHost *host, const CroftSignedRequest *request, GError **error);
