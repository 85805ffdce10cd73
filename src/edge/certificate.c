/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "edge/certificate.h"

#include <glib/gi18n.h>
#include <glib/gstdio.h>

#include "common/file.h"
#include "common/names.h"
#include "common/paths.h"
#include "common/text.h"
#include "edge/program.h"

#define PEM_BYTES_MAX CROFT_MIB
#define AUTHORITY_DAYS "3650"
#define AUTHORITY_RENEWAL_DAYS 365
#define SERVER_DAYS "90"
#define SERVER_RENEWAL_DAYS 30
/* ACME clients renew with a third of the lifetime left, or more. With less, renewal has failed. */
#define OVERDUE_SHARE 10
#define OVERDUE_SPAN_MAX (7 * G_TIME_SPAN_DAY)
#define SECONDS_IN_A_DAY 86400

/* The host's own openssl.cnf would add extensions of its choosing. */
#define REQUEST "openssl", "req", "-config", "/dev/null", "-x509", "-sha256"
#define NEW_KEY "openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256"

static gboolean is_valid_for(const char *path, int days)
{
    g_autofree char *seconds = g_strdup_printf("%d", days * SECONDS_IN_A_DAY);

    return croft_succeeds(NULL, "openssl", "x509", "-noout", "-in", path, "-checkend", seconds);
}

static gboolean store(const char *path, const char *text, int mode, GError **error)
{
    if (!g_file_set_contents_full(path, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  mode, error))
        return FALSE;
    return g_chmod(path, mode) == 0 || croft_fail_errno(error, _("Cannot write %s"), path);
}

/* Takes @text, which is NULL if making it failed. */
static gboolean store_made(const char *path, char *text, GError **error)
{
    g_autofree char *held = text;

    return held != NULL && store(path, held, 0600, error);
}

/* Ends in a newline, so that another can follow it. */
static char *read_pem(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    struct stat status;

    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > PEM_BYTES_MAX)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s must be a file of at most 1 MiB"),
                   path);
        return NULL;
    }
    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    if (strstr(text, "-----BEGIN ") == NULL) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("%s is not in PEM form: openssl can convert it"), path);
        return NULL;
    }
    return g_strconcat(croft_text_skip_bom(text, strlen(text)), "\n", NULL);
}

/* @key_path may be empty. */
static char *read_pair(const char *certificate_path, const char *key_path, GError **error)
{
    g_autofree char *certificate = read_pem(certificate_path, error);
    g_autofree char *key = NULL;

    if (certificate == NULL || (key_path[0] != '\0' && (key = read_pem(key_path, error)) == NULL))
        return NULL;

    const char *holder = key != NULL ? key : certificate;
    if (strstr(holder, "PRIVATE KEY-----") == NULL || strstr(holder, "BEGIN ENCRYPTED") != NULL ||
        strstr(holder, "4,ENCRYPTED") != NULL) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("%s holds no private key without a passphrase: name one in TLSKey"),
                   key != NULL ? key_path : certificate_path);
        return NULL;
    }
    return g_strconcat(certificate, key, NULL);
}

/*
 * The name follows from the key, and a renewal keeps both, so those who trust the old certificate
 * go on accepting ours until that one expires.
 */
static gboolean certify_authority(const char *domain, const char *key, const char *certificate,
                                  GError **error)
{
    g_autofree char *public_key = croft_run(error, "openssl", "pkey", "-in", key, "-pubout");

    if (public_key == NULL)
        return FALSE;

    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, public_key, -1);
    g_autofree char *subject = g_strdup_printf("/O=Croft/CN=Croft local authority %.12s", digest);
    g_autofree char *constraints =
        g_strdup_printf("nameConstraints=critical,permitted;DNS:%s,excluded;IP:0.0.0.0/0.0.0.0,"
                        "excluded;IP:0:0:0:0:0:0:0:0/0:0:0:0:0:0:0:0",
                        domain);
    return store_made(certificate,
                      croft_run(error, REQUEST, "-key", key, "-days", AUTHORITY_DAYS, "-subj",
                                subject, "-addext", "basicConstraints=critical,CA:TRUE,pathlen:0",
                                "-addext", "keyUsage=critical,keyCertSign,cRLSign", "-addext",
                                "extendedKeyUsage=serverAuth", "-addext",
                                "subjectKeyIdentifier=hash", "-addext", constraints),
                      error);
}

/* Writes a new key and its certificate as one file, so that a crash cannot leave a mismatch. */
static gboolean certify_server(const char *domain, const char *authority_key, const char *authority,
                               const char *path, GError **error)
{
    g_autofree char *names = g_strdup_printf("subjectAltName=DNS:*.%s,DNS:%s", domain, domain);

    return store_made(
        path,
        croft_run(error, REQUEST, "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                  "-keyout", "-", "-CA", authority, "-CAkey", authority_key, "-days", SERVER_DAYS,
                  "-subj", "/O=Croft/CN=Croft edge", "-addext", names, "-addext",
                  "basicConstraints=critical,CA:FALSE", "-addext",
                  "keyUsage=critical,digitalSignature", "-addext", "extendedKeyUsage=serverAuth",
                  "-addext", "authorityKeyIdentifier=keyid"),
        error);
}

static gboolean publish(const char *authority, GError **error)
{
    g_autofree char *path = croft_path(CROFT_STATE_DIR "/edge/ca.pem");
    g_autofree char *text = NULL, *published = NULL;

    return g_file_get_contents(authority, &text, NULL, error) &&
           ((g_file_get_contents(path, &published, NULL, NULL) && g_str_equal(text, published)) ||
            store(path, text, 0644, error));
}

/* Each domain has an authority of its own, which is found again if the setting is changed back. */
static char *obtain_local(const char *domain, GError **error)
{
    g_autofree char *folder = croft_path(CROFT_STATE_DIR "/edge/authorities-1/%s", domain);
    g_autofree char *key = g_build_filename(folder, "ca.key", NULL);
    g_autofree char *authority = g_build_filename(folder, "ca.pem", NULL);
    g_autofree char *server = g_build_filename(folder, "server.pem", NULL);

    if (g_mkdir_with_parents(folder, 0700) < 0) {
        croft_fail_errno(error, _("Cannot make %s"), folder);
        return NULL;
    }
    if (!g_file_test(key, G_FILE_TEST_EXISTS) &&
        !(croft_file_remove_tree(authority, error) && croft_file_remove_tree(server, error) &&
          store_made(key, croft_run(error, NEW_KEY), error)))
        return NULL;
    if (!is_valid_for(authority, AUTHORITY_RENEWAL_DAYS) &&
        !certify_authority(domain, key, authority, error))
        return NULL;
    if (!is_valid_for(server, SERVER_RENEWAL_DAYS) &&
        !certify_server(domain, key, authority, server, error))
        return NULL;
    return publish(authority, error) ? read_pem(server, error) : NULL;
}

char *croft_certificate_obtain(const CroftSettings *settings, GError **error)
{
    if (settings->tls_certificate[0] == '\0')
        return obtain_local(settings->hosted_domain, error);
    return read_pair(settings->tls_certificate, settings->tls_key, error);
}

/* @which is -startdate or -enddate, for which openssl prints NAME=TIME. */
static GDateTime *read_date(const char *path, const char *which, GError **error)
{
    g_autofree char *line =
        croft_run(error, "openssl", "x509", "-noout", "-in", path, which, "-dateopt", "iso_8601");

    if (line == NULL)
        return NULL;

    const char *equals = strchr(g_strchomp(line), '=');
    GDateTime *date = equals != NULL ? g_date_time_new_from_iso8601(equals + 1, NULL) : NULL;
    if (date == NULL)
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("The certificate's dates cannot be read: renew it"));
    return date;
}

static gboolean check_life(const char *path, GError **error)
{
    g_autoptr(GDateTime) start = read_date(path, "-startdate", error);
    g_autoptr(GDateTime) end = start != NULL ? read_date(path, "-enddate", error) : NULL;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();

    if (end == NULL)
        return FALSE;

    GTimeSpan life = g_date_time_difference(end, start), left = g_date_time_difference(end, now);
    g_autofree char *when = croft_time_format(g_date_time_to_unix(end) * G_USEC_PER_SEC);
    if (left <= 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The certificate expired at %s: renew it"), when);
    return left >= MIN(life / OVERDUE_SHARE, OVERDUE_SPAN_MAX) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("The certificate expires soon, at %s: renew it"), when);
}

gboolean croft_certificate_check(const char *path, const char *domain, GError **error)
{
    g_autofree char *name = g_strconcat("any-name.", domain, NULL);
    g_autofree char *verdict =
        croft_run(NULL, "openssl", "x509", "-noout", "-in", path, "-checkhost", name);

    if (verdict == NULL || strstr(verdict, " does match ") == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The certificate is not for *.%s: change TLSCertificate or "
                            "HostedDomain"),
                          domain);
    return check_life(path, error);
}
