/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* With libcrypto, since the openssl command of Debian 12 cannot backdate a certificate. */
#include "cluster/member/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "cluster/membership.h"
#include "common/names.h"

/* Every host has its key, so an expiry would protect nothing. */
#define AUTHORITY_DAYS 36500
/* So that a host whose clock is behind takes a new certificate. */
#define BACKDATED_DAYS 1

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)

typedef struct {
    const char *subject;
    int days;
    const char *const *extensions; /* names and values in turn, as in openssl.cnf */
    X509 *issuer;                  /* NULL if it signs itself */
    EVP_PKEY *issuer_key;
} Request;

static char *fail(GError **error)
{
    const char *reason = ERR_reason_error_string(ERR_get_error());

    ERR_clear_error();
    croft_fail(error, CROFT_ERROR_INTERNAL, "Cannot make a certificate: %s",
               reason != NULL ? reason : "OpenSSL gives no reason");
    return NULL;
}

static X509 *parse_certificate(const char *text)
{
    g_autoptr(BIO) input = BIO_new_mem_buf(text, -1);

    return PEM_read_bio_X509(input, NULL, NULL, NULL);
}

static EVP_PKEY *parse_key(const char *text)
{
    g_autoptr(BIO) input = BIO_new_mem_buf(text, -1);

    return PEM_read_bio_PrivateKey(input, NULL, NULL, "");
}

/* Of each that is not NULL. */
static char *format(EVP_PKEY *key, X509 *certificate, X509 *issuer)
{
    g_autoptr(BIO) output = BIO_new(BIO_s_mem());
    char *bytes;

    if ((key != NULL && !PEM_write_bio_PrivateKey(output, key, NULL, NULL, 0, NULL, NULL)) ||
        (certificate != NULL && !PEM_write_bio_X509(output, certificate)) ||
        (issuer != NULL && !PEM_write_bio_X509(output, issuer)))
        return NULL;

    long length = BIO_get_mem_data(output, &bytes);
    return g_strndup(bytes, length);
}

static gboolean add_extensions(X509 *certificate, X509 *issuer, const char *const *extensions)
{
    X509V3_CTX context = {0};

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; *extensions != NULL; extensions += 2) {
        g_autoptr(X509_EXTENSION) extension =
            X509V3_EXT_nconf(NULL, &context, extensions[0], extensions[1]);

        if (extension == NULL || !X509_add_ext(certificate, extension, -1))
            return FALSE;
    }
    return TRUE;
}

static X509 *certify(EVP_PKEY *key, const Request *request)
{
    g_autoptr(X509) certificate = X509_new();
    X509 *issuer = request->issuer != NULL ? request->issuer : certificate;
    guint64 serial;

    croft_random_bytes(&serial, sizeof serial);
    if (key == NULL || !X509_set_version(certificate, X509_VERSION_3) ||
        !ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) ||
        !X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) ||
        !X509_time_adj_ex(X509_getm_notAfter(certificate), request->days, 0, NULL) ||
        !X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                    (const guchar *)request->subject, -1, -1, 0) ||
        !X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) ||
        !X509_set_pubkey(certificate, key) ||
        !add_extensions(certificate, issuer, request->extensions) ||
        !X509_sign(certificate, request->issuer_key, EVP_sha256()))
        return NULL;
    return g_steal_pointer(&certificate);
}

char *croft_authority_make(char **key, GError **error)
{
    static const char *const extensions[] = {"basicConstraints",
                                             "critical,CA:TRUE,pathlen:0",
                                             "keyUsage",
                                             "critical,keyCertSign",
                                             "subjectKeyIdentifier",
                                             "hash",
                                             NULL};
    g_autofree char *id = croft_id_new();
    g_autofree char *subject = g_strconcat("Croft cluster ", id, NULL);
    g_autoptr(EVP_PKEY) pair = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate =
        certify(pair, &(Request){subject, AUTHORITY_DAYS, extensions, NULL, pair});
    g_autofree char *text = certificate != NULL ? format(NULL, certificate, NULL) : NULL;

    if (text == NULL || (*key = format(pair, NULL, NULL)) == NULL)
        return fail(error);
    return g_steal_pointer(&text);
}

char *croft_identity_make(const char *authority, const char *authority_key, const char *name,
                          const char *address, GError **error)
{
    g_autofree char *names = g_strdup_printf("DNS:%s" CROFT_HOST_SUFFIX ",IP:%s", name, address);
    const char *const extensions[] = {"subjectAltName",
                                      names,
                                      "basicConstraints",
                                      "critical,CA:FALSE",
                                      "keyUsage",
                                      "critical,digitalSignature",
                                      "extendedKeyUsage",
                                      "serverAuth,clientAuth",
                                      "authorityKeyIdentifier",
                                      "keyid",
                                      NULL};
    g_autoptr(X509) issuer = parse_certificate(authority);
    g_autoptr(EVP_PKEY) issuer_key = parse_key(authority_key);

    if (issuer == NULL || issuer_key == NULL || !X509_check_private_key(issuer, issuer_key))
        return fail(error);

    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate =
        certify(key, &(Request){name, CROFT_IDENTITY_LIFE / G_TIME_SPAN_DAY, extensions, issuer,
                                issuer_key});
    char *text = certificate != NULL ? format(key, certificate, issuer) : NULL;
    return text != NULL ? text : fail(error);
}

gboolean croft_certificate_lasts(const char *text, GTimeSpan span)
{
    g_autoptr(X509) certificate = parse_certificate(text);
    time_t end = (g_get_real_time() + span) / G_USEC_PER_SEC;

    ERR_clear_error();
    return certificate != NULL && X509_cmp_time(X509_get0_notBefore(certificate), NULL) < 0 &&
           X509_cmp_time(X509_get0_notAfter(certificate), &end) > 0;
}

char *croft_certificate_get_pin(GTlsCertificate *certificate)
{
    g_autoptr(GByteArray) der = NULL;

    g_object_get(certificate, "certificate", &der, NULL);
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, der->data, der->len);
}

gboolean croft_certificate_has_pin(GTlsCertificate *chain, const char *pin)
{
    GTlsCertificate *authority = g_tls_certificate_get_issuer(chain);
    g_autofree char *found = authority != NULL ? croft_certificate_get_pin(authority) : NULL;

    if (g_strcmp0(found, pin) != 0)
        return FALSE;

    /* GIO may report only one fault of several, so a date could hide a bad signature from it. */
    g_autofree char *own_text = NULL, *authority_text = NULL;
    g_object_get(chain, "certificate-pem", &own_text, NULL);
    g_object_get(authority, "certificate-pem", &authority_text, NULL);

    g_autoptr(X509) own = parse_certificate(own_text), issuer = parse_certificate(authority_text);
    gboolean is_signed =
        own != NULL && issuer != NULL && X509_verify(own, X509_get0_pubkey(issuer)) == 1;
    ERR_clear_error();
    return is_signed;
}
