/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes a guest's identity, and sends it to the guest. */
#pragma once

#include "common/error.h"
#include "machine/records/identity.h"

/* The SSH key is made here, where that is quick and the randomness is sure. */
CroftIdentity *croft_identity_new(const char *machine, GError **error);
void croft_identity_free(CroftIdentity *identity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftIdentity, croft_identity_free)

/* These add fields to an "identity" request. */
void croft_identity_add(GByteArray *request, const CroftIdentity *identity);
void croft_identity_add_entropy(GByteArray *request);
void croft_identity_add_time(GByteArray *request);
