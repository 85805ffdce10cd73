/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names of hosted ports. */
#pragma once

#include "common/settings.h"

/* A token is this many lower-case hexadecimal digits. */
#define CROFT_HOSTED_TOKEN_DIGITS 40
/* In a port's hostHeader, it stands for the port's number. */
#define CROFT_HOSTED_PORT_MARK "PORT"

/* The domain, with the port that visitors use unless that is 443: "croft.localhost:7443". */
char *croft_hosted_domain(const CroftSettings *settings);

/* "https://SUBDOMAIN-PORT.croft.localhost:7443", without a slash at the end. */
char *croft_hosted_url(const CroftSettings *settings, const char *subdomain, guint port);
