/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What tells one guest from its copies. */
#pragma once

#include "common/error.h"

typedef struct {
    char *guest_id; /* its /etc/machine-id */
    char *host_key;
    char *host_key_public;
    char *mac;
} CroftIdentity;

/* The SSH key is made here, where that is quick and the randomness is sure. */
CroftIdentity *croft_identity_new(const char *machine, GError **error);
void croft_identity_free(CroftIdentity *identity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftIdentity, croft_identity_free)

/* These add fields to an "identity" request. */
void croft_identity_add(GByteArray *request, const CroftIdentity *identity);
void croft_identity_add_entropy(GByteArray *request);
void croft_identity_add_time(GByteArray *request);
