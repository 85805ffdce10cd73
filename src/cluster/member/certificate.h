/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The cluster's authority, and the certificates that it signs. All texts are PEM. */
#pragma once

#include "common/error.h"

#define CROFT_IDENTITY_LIFE (90 * G_TIME_SPAN_DAY)
#define CROFT_IDENTITY_RENEWAL (30 * G_TIME_SPAN_DAY)

/* Returns the certificate. */
char *croft_authority_make(char **key, GError **error);

/* A new key, its certificate as a server and as a client, and @authority, in one text. */
char *croft_identity_make(const char *authority, const char *authority_key, const char *name,
                          const char *address, GError **error);

/* Whether the first certificate in @text is valid from now until @span from now. */
gboolean croft_certificate_lasts(const char *text, GTimeSpan span);

/* The SHA-256 of @certificate, in hexadecimal. */
char *croft_certificate_get_pin(GTlsCertificate *certificate);

/* Whether @chain ends in the authority that has @pin, and is signed by it. Dates do not count. */
gboolean croft_certificate_has_pin(GTlsCertificate *chain, const char *pin);
