/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/oauth/client.h"

#include <glib/gi18n.h>

#include "gateway/http/base64url.h"

/* An id is one of these, the name and each redirect, on lines of their own. */
#define ID_VERSION "1"
#define ID_VERSION_REFRESHING "1r"
/* No backslash, which a browser reads as a slash, and no fragment. */
#define URI_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._~:/?[]@!$&'()*+,;=%"
#define HOST_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._:"

static GUri *parse(const char *text)
{
    return text[strspn(text, URI_CHARACTERS)] == '\0' ? g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL)
                                                      : NULL;
}

static gboolean has_scheme(GUri *uri, const char *scheme)
{
    return g_str_equal(g_uri_get_scheme(uri), scheme);
}

static gboolean is_loopback(GUri *uri)
{
    static const char *const hosts[] = {"127.0.0.1", "::1", "localhost", NULL};

    return has_scheme(uri, "http") && g_uri_get_host(uri) != NULL &&
           g_strv_contains(hosts, g_uri_get_host(uri));
}

static gboolean is_fit(const char *redirect)
{
    /* Schemes that a browser handles itself. Any other opens an installed program. */
    static const char *const barred[] = {
        "about",    "blob",        "data", "file", "filesystem", "ftp", "javascript",
        "vbscript", "view-source", "http", "ws",   "wss",        NULL};
    g_autoptr(GUri) uri = parse(redirect);

    if (uri == NULL || g_uri_get_userinfo(uri) != NULL)
        return FALSE;
    if (!has_scheme(uri, "https"))
        return is_loopback(uri) || !g_strv_contains(barred, g_uri_get_scheme(uri));

    const char *host = g_uri_get_host(uri);
    return host != NULL && *host != '\0' && host[strspn(host, HOST_CHARACTERS)] == '\0';
}

/* One line, with nothing that would reorder or hide the words around it. */
static gboolean is_plain(const char *name)
{
    if (!g_utf8_validate(name, -1, NULL) || g_utf8_strlen(name, -1) > CROFT_OAUTH_NAME_MAX)
        return FALSE;
    for (; *name != '\0'; name = g_utf8_next_char(name)) {
        if (!g_unichar_isprint(g_utf8_get_char(name)))
            return FALSE;
    }
    return TRUE;
}

static gboolean check(const char *name, const char *const *redirects, GError **error)
{
    guint count = g_strv_length((char **)redirects);

    if (!is_plain(name))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("client_name must be one line of up to %d characters"),
                          CROFT_OAUTH_NAME_MAX);
    if (count == 0 || count > CROFT_OAUTH_REDIRECTS_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("redirect_uris must be an array of 1 to %d URLs"),
                          CROFT_OAUTH_REDIRECTS_MAX);
    for (guint i = 0; i < count; i++) {
        if (!is_fit(redirects[i]))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("redirect_uris may have https, http to a loopback address, or a "
                                "program's own scheme, with no user and no fragment"));
    }
    return TRUE;
}

CroftOauthClient *croft_oauth_client_new(const char *name, const char *const *redirects,
                                         gboolean refreshes, GError **error)
{
    if (!check(name, redirects, error))
        return NULL;

    g_autofree char *lines = g_strjoinv("\n", (char **)redirects);
    g_autofree char *text =
        g_strjoin("\n", refreshes ? ID_VERSION_REFRESHING : ID_VERSION, name, lines, NULL);
    g_autofree char *id = croft_base64url_encode(text, strlen(text));
    if (strlen(id) > CROFT_OAUTH_CLIENT_ID_MAX) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("redirect_uris are too long: keep them to 2,500 characters in all"));
        return NULL;
    }

    CroftOauthClient client = {g_steal_pointer(&id), g_strdup(name), g_strdupv((char **)redirects),
                               refreshes};
    return g_memdup2(&client, sizeof client);
}

CroftOauthClient *croft_oauth_client_from_id(const char *id, GError **error)
{
    g_autofree char *text = croft_base64url_decode(id, NULL);
    g_auto(GStrv) lines = g_strsplit(text != NULL ? text : "", "\n", -1);
    g_autoptr(CroftOauthClient) client =
        g_strv_length(lines) > 2
            ? croft_oauth_client_new(lines[1], (const char *const *)lines + 2,
                                     g_str_equal(lines[0], ID_VERSION_REFRESHING), NULL)
            : NULL;

    if (client != NULL && g_str_equal(client->id, id))
        return g_steal_pointer(&client);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("The client_id is not known here: the program must register again"));
    return NULL;
}

void croft_oauth_client_free(CroftOauthClient *client)
{
    g_free(client->id);
    g_free(client->name);
    g_strfreev(client->redirects);
    g_free(client);
}

static gboolean differ_only_in_port(const char *registered, const char *given)
{
    g_autoptr(GUri) a = parse(registered), b = is_fit(given) ? parse(given) : NULL;

    return b != NULL && is_loopback(a) && is_loopback(b) &&
           g_str_equal(g_uri_get_host(a), g_uri_get_host(b)) &&
           g_str_equal(g_uri_get_path(a), g_uri_get_path(b)) &&
           g_strcmp0(g_uri_get_query(a), g_uri_get_query(b)) == 0;
}

gboolean croft_oauth_client_allows(const CroftOauthClient *client, const char *redirect)
{
    for (char **each = client->redirects; *each != NULL; each++) {
        if (g_str_equal(*each, redirect) || differ_only_in_port(*each, redirect))
            return TRUE;
    }
    return FALSE;
}

char *croft_oauth_describe_redirect(const char *redirect)
{
    g_autoptr(GUri) uri = parse(redirect);

    if (is_loopback(uri))
        return g_strdup_printf(_("a program on this computer (port %d)"),
                               g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : 80);
    if (has_scheme(uri, "https"))
        return g_strdup(g_uri_get_host(uri));
    return g_strdup_printf(_("the program that opens %s: links"), g_uri_get_scheme(uri));
}
