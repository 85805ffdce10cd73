/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/secrets/secret.h"

#include <glib/gi18n.h>

#define HTTPS_PORT 443
/* A path that is encoded more often than this is refused. */
#define DECODINGS_MAX 4

void croft_secret_free(CroftSecret *secret)
{
    explicit_bzero(secret->value, strlen(secret->value));
    g_free(secret->upstream);
    g_free(secret->header);
    g_free(secret->prefix);
    g_free(secret->value);
    g_free(secret->host);
    g_free(secret->authority);
    g_free(secret->path);
    g_free(secret);
}

static gboolean decode_once(GString *text)
{
    gsize length = 0, before = text->len;

    for (gsize i = 0; i < before; i++) {
        const char *at = text->str + i;
        char c = at[0];

        if (c == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2])) {
            c = (char)(g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]));
            i += 2;
        }
        /* Some servers stop at a NUL, as others do at a semicolon. */
        text->str[length++] = c != '\0' ? c : (char)';';
    }
    g_string_truncate(text, length);
    return length < before;
}

gboolean croft_path_may_traverse(const char *path, gsize length)
{
    g_autoptr(GString) text = g_string_new_len(path, (gssize)length);

    for (int i = 0; decode_once(text); i++) {
        if (i == DECODINGS_MAX)
            return TRUE;
    }
    /* Overlong UTF-8 has been read as dots and slashes. */
    if (strpbrk(text->str, "\xc0\xc1") != NULL || strstr(text->str, "\xe0\x80") != NULL ||
        strstr(text->str, "%u00") != NULL)
        return TRUE;

    g_auto(GStrv) parts = g_strsplit_set(text->str, "/\\", -1);
    for (char **part = parts; *part != NULL; part++) {
        guint dots = 0;
        const char *at = *part;

        for (; *at == '.' || g_ascii_isspace(*at); at++)
            dots += *at == '.';
        if (dots >= 2 && strchr(";?#", *at) != NULL)
            return TRUE;
    }
    return FALSE;
}

gboolean croft_header_is_reserved(const char *name)
{
    static const char *const names[] = {
        "accept-encoding",
        "connection",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_ascii_strcasecmp(names[i], name) == 0)
            return TRUE;
    }
    return FALSE;
}

static gboolean is_printable(const char *text, gsize limit)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (!g_ascii_isprint(*at))
            return FALSE;
    }
    return strlen(text) <= limit;
}

static gboolean is_made_of(const char *text, const char *punctuation)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (!g_ascii_isalnum(*at) && strchr(punctuation, *at) == NULL)
            return FALSE;
    }
    return text[0] != '\0';
}

static gboolean check_header(const CroftSecret *secret, GError **error)
{
    const char *value = secret->value;

    if (!is_made_of(secret->header, "-_.") || strlen(secret->header) > CROFT_SECRET_HEADER_MAX ||
        croft_header_is_reserved(secret->header))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The header must be the name of one that can carry a key, such as "
                            "Authorization or X-Api-Key"));
    if (!is_printable(secret->prefix, CROFT_SECRET_HEADER_MAX))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The prefix must be up to %d printable ASCII characters"),
                          CROFT_SECRET_HEADER_MAX);
    if (value[0] == '\0' || !is_printable(value, CROFT_SECRET_VALUE_MAX) || value[0] == ' ' ||
        g_str_has_suffix(value, " "))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The secret must be one line of 1 to %d printable ASCII characters, "
                            "with no space at either end"),
                          CROFT_SECRET_VALUE_MAX);
    return TRUE;
}

/* The error does not quote the URL, since people put keys in URLs. */
static gboolean split_upstream(CroftSecret *secret, GError **error)
{
    g_autofree char *scheme = NULL, *user = NULL, *host = NULL, *query = NULL, *fragment = NULL;
    int port = -1;

    if (strlen(secret->upstream) <= CROFT_SECRET_UPSTREAM_MAX &&
        g_uri_split(secret->upstream, G_URI_FLAGS_ENCODED, &scheme, &user, &host, &port,
                    &secret->path, &query, &fragment, NULL) &&
        host != NULL)
        secret->host = g_hostname_is_ip_address(host) ? g_strdup(host) : g_hostname_to_ascii(host);
    if (secret->host == NULL || !is_made_of(secret->host, "-_.:") ||
        g_strcmp0(scheme, "https") != 0 || port == 0 || user != NULL || query != NULL ||
        fragment != NULL || !is_printable(secret->path, CROFT_SECRET_UPSTREAM_MAX) ||
        strpbrk(secret->upstream, " \t\r\n") != NULL ||
        croft_path_may_traverse(secret->path, strlen(secret->path)))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The upstream must be an https URL with no user, query or \"..\", such "
                            "as https://api.example.org/v1"));

    GString *authority = g_string_new(NULL);
    g_string_printf(authority, strchr(secret->host, ':') != NULL ? "[%s]" : "%s", secret->host);
    secret->port = port > 0 ? port : HTTPS_PORT;
    if (secret->port != HTTPS_PORT)
        g_string_append_printf(authority, ":%d", port);
    secret->authority = g_string_free(authority, FALSE);
    return TRUE;
}

CroftSecret *croft_secret_new(const char *upstream, const char *header, const char *prefix,
                              const char *value, GError **error)
{
    g_autoptr(CroftSecret) secret = g_new(CroftSecret, 1);

    *secret =
        (CroftSecret){g_strdup(upstream), g_strdup(header), g_strdup(prefix), g_strdup(value)};
    return split_upstream(secret, error) && check_header(secret, error) ? g_steal_pointer(&secret)
                                                                        : NULL;
}
