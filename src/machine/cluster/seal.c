/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Format 1 is the base64 of a nonce and AES-256-SIV of a little-endian GVariant. */
#include "machine/cluster/seal.h"

#include <nettle/siv-cmac.h>

#include "common/names.h"
#include "common/vardict.h"

#define FORMAT 1
#define PURPOSE "seal"
#define NONCE_BYTES 32

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

static void set_key(struct siv_cmac_aes256_ctx *cipher, const char *secret)
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA512, (const guchar *)secret, strlen(secret));
    guint8 key[SIV_CMAC_AES256_KEY_SIZE];

    g_hmac_update(hmac, (const guchar *)PURPOSE, -1);
    g_hmac_get_digest(hmac, key, &(gsize){sizeof key});
    siv_cmac_aes256_set_key(cipher, key);
}

GVariant *croft_seal(const char *secret, const char *key, GVariant *value)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(value);
    gsize length = g_variant_get_size(held) + SIV_DIGEST_SIZE;
    g_autofree guint8 *bytes = g_malloc(NONCE_BYTES + length);
    g_autofree char *nonce = croft_random_hex(NONCE_BYTES);
    /* An empty value has no data. */
    const guint8 *plain = length > SIV_DIGEST_SIZE ? g_variant_get_data(held) : bytes;
    struct siv_cmac_aes256_ctx cipher;

    set_key(&cipher, secret);
    memcpy(bytes, nonce, NONCE_BYTES);
    siv_cmac_aes256_encrypt_message(&cipher, NONCE_BYTES, bytes, strlen(key), (const guint8 *)key,
                                    length, bytes + NONCE_BYTES, plain);

    g_autofree char *text = g_base64_encode(bytes, NONCE_BYTES + length);
    return g_variant_new_parsed("{'format': <%x>, 'sealed': <%s>}", (gint64)FORMAT, text);
}

GVariant *croft_unseal(const char *secret, const char *key, GVariant *sealed, GError **error)
{
    const char *text = croft_vardict_text(sealed, "sealed");
    gsize size = 0;
    g_autofree guint8 *bytes = text != NULL ? g_base64_decode(text, &size) : NULL;

    if (croft_vardict_number(sealed, "format") == FORMAT && size >= NONCE_BYTES + SIV_DIGEST_SIZE) {
        gsize length = size - NONCE_BYTES - SIV_DIGEST_SIZE;
        guint8 *plain = g_malloc(length + 1);
        g_autoptr(GBytes) held = g_bytes_new_take(plain, length);
        struct siv_cmac_aes256_ctx cipher;

        set_key(&cipher, secret);
        if (siv_cmac_aes256_decrypt_message(&cipher, NONCE_BYTES, bytes, strlen(key),
                                            (const guint8 *)key, length, plain,
                                            bytes + NONCE_BYTES))
            return g_variant_ref_sink(
                g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, held, FALSE));
    }
    croft_fail(error, CROFT_ERROR_INTERNAL,
               "The value of %s in etcd is damaged, or was not written by this cluster", key);
    return NULL;
}
