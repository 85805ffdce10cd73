/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The edge's certificate: the administrator's, or one from a local authority. */
#pragma once

#include "common/settings.h"

/*
 * The certificate, its chain and its key, as one PEM text. Without TLSCertificate this makes the
 * authority and the certificate, or renews them, as needed.
 */
char *croft_certificate_obtain(const CroftSettings *settings, GError **error);

/* Whether clients will accept the certificate at @path for hosted names, now and for a while. */
CROFT_MUST_USE gboolean croft_certificate_check(const char *path, const char *domain,
                                                GError **error);
