/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/signatures.h"

#include <glib/gi18n.h>

#include "machine/account/hmac.h"
#include "machine/account/keys.h"
#include "machine/records/access-tokens.h"

#define VERSION_PREFIX "v1_"
#define DIGEST_SIZE 32

/* @start has taken what comes before the token, which may be long. */
static char *sign(const GChecksum *start, const char *token, const char *after)
{
    g_autoptr(GChecksum) checksum = g_checksum_copy(start);
    guint8 digest[DIGEST_SIZE];
    gsize size = sizeof digest;

    g_checksum_update(checksum, (const guchar *)token, -1);
    g_checksum_update(checksum, (const guchar *)after, -1);
    g_checksum_get_digest(checksum, digest, &size);

    g_autofree char *text = g_base64_encode(digest, size);
    text[strcspn(text, "=")] = '\0';
    return g_strconcat(VERSION_PREFIX, text, NULL);
}

GVariant *croft_signature_check(CroftHost *host, const CroftSignedRequest *request, GError **error)
{
    g_autoptr(GPtrArray) records = croft_records_list_access_tokens(host, request->sandbox, error);
    g_autoptr(GChecksum) start = g_checksum_new(G_CHECKSUM_SHA256);

    if (records == NULL)
        return NULL;
    g_checksum_update(start, (const guchar *)request->before, -1);
    for (guint i = 0; i < records->len; i++) {
        const CroftAccessTokenRecord *record = records->pdata[i];
        g_autofree char *token =
            croft_key_make_derived(host, record->signer, record->key, record->sandbox);
        g_autofree char *right = sign(start, token, request->after);

        if (croft_hmac_equal(request->signature, right))
            return g_variant_new_parsed("{'key': <%s>, 'sandbox': <%s>}", token, record->sandbox);
    }
    croft_fail(
        error, CROFT_ERROR_UNAUTHORIZED,
        _("The signature is wrong, its key has been revoked, or its sandbox is not running"));
    return NULL;
}
