/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/hmac.h"

#include <nettle/memops.h>

char *croft_hmac_make_with(const char *secret, const char *purpose, const char *subject)
{
    g_autofree char *message = g_strconcat(purpose, " ", subject, NULL);
    char *hmac = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)secret,
                                           strlen(secret), message, -1);

    hmac[CROFT_HMAC_LENGTH] = '\0';
    return hmac;
}

char *croft_hmac_make(CroftHost *host, const char *purpose, const char *subject)
{
    return croft_hmac_make_with(host->secret, purpose, subject);
}

gboolean croft_hmac_equal(const char *given, const char *right)
{
    return strlen(given) == strlen(right) && memeql_sec(given, right, strlen(right));
}
