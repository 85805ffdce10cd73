/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * /oauth/authorize: the consent page, and its form's POST. Anyone may register any redirect, so a
 * bad request is shown here, and only the user's own choice redirects the browser.
 */
#include <glib/gi18n.h>

#include "common/oauth-code.h"
#include "gateway/backend/backend.h"
#include "gateway/http/assets.h"
#include "gateway/http/base64url.h"
#include "gateway/oauth/client.h"
#include "gateway/oauth/oauth.h"
#include "gateway/server/auth.h"

#define STATE_MAX 2048
#define CHALLENGE_BYTES 32
#define DEFAULT_DAYS "30"
#define DAYS_MAX 365
/* No form-action: browsers apply that to the redirect too. */
#define POLICY                                                                                     \
    "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"

static const char *const scopes[] = {CROFT_OAUTH_SCOPES, NULL};
static const char *const scope_descriptions[] = {
    N_("See sandboxes"),
    N_("Run commands in them, and read and change their files"),
    N_("Make, stop, copy and delete sandboxes"),
    N_("Publish their ports on the web"),
};
G_STATIC_ASSERT(G_N_ELEMENTS(scope_descriptions) + 1 == G_N_ELEMENTS(scopes));

/* The parameters of the client's request, which the form keeps in hidden fields. */
static const char *const hidden_fields[] = {
    "response_type",         "client_id",      "redirect_uri", "state",
    "code_challenge_method", "code_challenge", "scope",        "resource"};

typedef struct {
    CroftHttpRequest *request;
    GHashTable *form;
    CroftOauthClient *client;
    const char *redirect;
} AuthorizationRequest;

static const char *get(const AuthorizationRequest *authorization, const char *name)
{
    return croft_oauth_get(authorization->form, name);
}

static gboolean check_request(AuthorizationRequest *authorization, GError **error)
{
    char **redirects = authorization->client->redirects;
    gsize size = 0;
    g_autofree void *challenge =
        croft_base64url_decode(get(authorization, "code_challenge"), &size);

    authorization->redirect = get(authorization, "redirect_uri");
    if (*authorization->redirect == '\0' && redirects[1] == NULL)
        authorization->redirect = redirects[0];
    if (!croft_oauth_client_allows(authorization->client, authorization->redirect))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The redirect_uri is not one that the program registered"));
    if (!g_str_equal(get(authorization, "response_type"), "code"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("response_type must be code"));
    if (size != CHALLENGE_BYTES ||
        !g_str_equal(get(authorization, "code_challenge_method"), "S256"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("PKCE is required: a code_challenge, with code_challenge_method S256"));
    if (strlen(get(authorization, "state")) > STATE_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("state may have %d bytes"),
                          STATE_MAX);
    return croft_oauth_check_resource(authorization->request, authorization->form, error);
}

/* A client that names none of our scopes asks for them all. "read" is always included. */
static gboolean asks_for(const AuthorizationRequest *authorization, const char *scope)
{
    g_auto(GStrv) named = g_strsplit(get(authorization, "scope"), " ", -1);
    gboolean names_any = FALSE;

    for (const char *const *each = scopes; *each != NULL; each++)
        names_any |= g_strv_contains((const char *const *)named, *each);
    return !names_any || g_str_equal(scope, "read") ||
           g_strv_contains((const char *const *)named, scope);
}

static const char *name_of(const AuthorizationRequest *authorization)
{
    return *authorization->client->name != '\0' ? authorization->client->name : _("A program");
}

/* Every argument is escaped. */
G_GNUC_PRINTF(2, 3) static void append_markup(GString *markup, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *escaped = g_markup_vprintf_escaped(format, args);
    va_end(args);
    g_string_append(markup, escaped);
}

static void append_choices(GString *markup, const char *chosen, const char *const *pairs)
{
    for (; *pairs != NULL; pairs += 2)
        append_markup(markup, "<option value=\"%s\"%s>%s</option>", pairs[0],
                      g_str_equal(pairs[0], chosen) ? " selected" : "", pairs[1]);
}

typedef struct {
    const CroftHttpRequest *request;
    const AuthorizationRequest *authorization; /* NULL on the page for a bad request */
    const char *problem;
} Page;

static void fill_form(GString *markup, const char *slot, const AuthorizationRequest *authorization)
{
    if (g_str_equal(slot, "name")) {
        append_markup(markup, "%s", name_of(authorization));
    } else if (g_str_equal(slot, "destination")) {
        g_autofree char *destination = croft_oauth_describe_redirect(authorization->redirect);

        append_markup(markup, "%s", destination);
    } else if (g_str_equal(slot, "powers")) {
        for (gsize i = 0; i < G_N_ELEMENTS(scope_descriptions); i++) {
            if (asks_for(authorization, scopes[i]))
                append_markup(markup, "<li>%s</li>", _(scope_descriptions[i]));
        }
    } else if (g_str_equal(slot, "carried")) {
        for (gsize i = 0; i < G_N_ELEMENTS(hidden_fields); i++)
            append_markup(markup, "<input type=\"hidden\" name=\"%s\" value=\"%s\">",
                          hidden_fields[i], get(authorization, hidden_fields[i]));
    } else if (g_str_equal(slot, "access")) {
        append_choices(markup, get(authorization, slot),
                       (const char *[]){"all", _("All of the above"), "exec",
                                        _("Look and run commands"), "read", _("Only look"), NULL});
    } else if (g_str_equal(slot, "reach")) {
        append_choices(
            markup, get(authorization, slot),
            (const char *[]){"own", _("Only those it makes"), "all", _("All of yours"), NULL});
    } else if (g_str_equal(slot, "isolated")) {
        append_choices(
            markup, get(authorization, slot),
            (const char *[]){"yes", _("Always isolated"), "no", _("As it chooses"), NULL});
    } else if (g_str_equal(slot, "days")) {
        append_choices(
            markup, *get(authorization, slot) != '\0' ? get(authorization, slot) : DEFAULT_DAYS,
            (const char *[]){"1", _("A day"), "30", _("30 days"), "365", _("A year"), NULL});
    }
}

static void fill_content(GString *markup, const char *slot, gconstpointer data)
{
    const Page *page = data;

    if (g_str_equal(slot, "problem"))
        append_markup(markup, "%s", page->problem);
    else if (page->authorization != NULL)
        fill_form(markup, slot, page->authorization);
}

static void fill_frame(GString *markup, const char *slot, gconstpointer data)
{
    const Page *page = data;

    if (g_str_equal(slot, "title")) {
        g_string_append(markup, page->authorization != NULL ? "Allow access" : "Bad request");
    } else if (g_str_equal(slot, "origin")) {
        g_autofree char *origin = croft_http_request_origin(page->request);

        append_markup(markup, "%s", origin);
    } else {
        g_autoptr(GString) content = croft_assets_fill(
            page->authorization != NULL ? "oauth/consent.html" : "oauth/refusal.html", fill_content,
            page);

        g_string_append(markup, content->str);
    }
}

/* @problem may be NULL. */
static void show(CroftHttpRequest *request, const AuthorizationRequest *authorization,
                 GError *problem)
{
    guint status = SOUP_STATUS_OK;

    if (problem != NULL) {
        croft_http_request_record_error(request, problem);
        /* A 401 would have to name a scheme, and some browsers would ask for a password. */
        status = problem->code == CROFT_ERROR_UNAUTHORIZED ? SOUP_STATUS_FORBIDDEN
                                                           : croft_error_info(problem)->http_status;
    }

    Page page = {request, authorization, problem != NULL ? problem->message : ""};
    g_autoptr(GString) html = croft_assets_fill("oauth/frame.html", fill_frame, &page);
    croft_http_request_reply_bytes(request, status, "text/html; charset=utf-8", html->str,
                                   html->len);
}

static void append_parameter(GString *url, const char *name, const char *value)
{
    g_string_append_printf(url, "%c%s=", strchr(url->str, '?') != NULL ? '&' : '?', name);
    g_string_append_uri_escaped(url, value, NULL, FALSE);
}

static void redirect_to_client(const AuthorizationRequest *authorization, const char *name,
                               const char *value)
{
    g_autoptr(GString) url = g_string_new(authorization->redirect);
    g_autofree char *origin = croft_http_request_origin(authorization->request);

    append_parameter(url, name, value);
    if (*get(authorization, "state") != '\0')
        append_parameter(url, "state", get(authorization, "state"));
    append_parameter(url, "iss", origin);
    croft_http_request_set_header(authorization->request, "Location", url->str);
    /* Not 307, with which the browser would post the key there too. */
    croft_http_request_reply_bytes(authorization->request, SOUP_STATUS_SEE_OTHER, "text/plain", "",
                                   0);
}

static gboolean has_scope(GVariant *caller, const char *scope)
{
    g_autofree const char **held = NULL;

    return g_variant_lookup(caller, "scopes", "^a&s", &held) &&
           (g_strv_contains(held, scope) || g_strv_contains(held, "all"));
}

/* The scopes that the client asks for, the user allows and the key has. */
static GVariant *choose_scopes(const AuthorizationRequest *authorization)
{
    GVariantBuilder chosen = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    const char *access = get(authorization, "access");

    for (const char *const *scope = scopes; *scope != NULL; scope++) {
        gboolean allowed = *access == '\0' || g_str_equal(access, "all") ||
                           g_str_equal(*scope, access) || g_str_equal(*scope, "read");

        if (allowed && asks_for(authorization, *scope) &&
            has_scope(authorization->request->caller, *scope))
            g_variant_builder_add(&chosen, "s", *scope);
    }
    return g_variant_builder_end(&chosen);
}

/* Whether the key will still be valid @seconds after the code's last valid moment. */
static gboolean outlasts(GVariant *caller, gint64 seconds)
{
    const char *text = "";

    g_variant_lookup(caller, "expiresAt", "&s", &text);

    g_autoptr(GDateTime) expiry = g_date_time_new_from_iso8601(text, NULL);
    return expiry == NULL || g_date_time_to_unix(expiry) > g_get_real_time() / G_USEC_PER_SEC +
                                                               seconds +
                                                               2 * CROFT_OAUTH_CODE_SECONDS;
}

static GVariant *key_options(const AuthorizationRequest *authorization, gint64 days)
{
    GVariantBuilder options = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    gint64 seconds = days * (G_TIME_SPAN_DAY / G_TIME_SPAN_SECOND);

    g_variant_builder_add(&options, "{sv}", "name",
                          g_variant_new_printf("MCP: %s", name_of(authorization)));
    g_variant_builder_add_parsed(&options, "{'audience', <'mcp'>}");
    g_variant_builder_add(&options, "{sv}", "scopes", choose_scopes(authorization));
    if (!g_str_equal(get(authorization, "isolated"), "no"))
        g_variant_builder_add_parsed(&options, "{'isolated', <true>}");
    if (g_str_equal(get(authorization, "reach"), "all") &&
        !g_variant_lookup(authorization->request->caller, "sandbox", "&s", NULL))
        g_variant_builder_add_parsed(&options, "{'allSandboxes', <true>}");
    /* Otherwise it expires with the key that made it. */
    if (outlasts(authorization->request->caller, seconds))
        g_variant_builder_add_parsed(&options, "{'expiresInSeconds', <%x>}", seconds);
    return g_variant_builder_end(&options);
}

static gboolean allow(const AuthorizationRequest *authorization, GError **error)
{
    CroftHttpRequest *request = authorization->request;
    g_autofree char *key = g_strstrip(g_strdup(get(authorization, "key")));
    const char *owner = "", *days_text = get(authorization, "days");
    gint64 days;

    if (!g_ascii_string_to_signed(*days_text != '\0' ? days_text : DEFAULT_DAYS, 10, 1, DAYS_MAX,
                                  &days, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("days must be from 1 to %d"),
                          DAYS_MAX);
    if (*key == '\0')
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED, _("Paste a key from croft key create"));
    if (!croft_auth_use_key(request, key, error))
        return FALSE;
    if (!has_scope(request->caller, "keys"))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("This key may not make keys: use one that has the scope keys"));
    g_variant_lookup(request->caller, "owner", "&s", &owner);

    GVariant *consent = g_variant_new_parsed(
        "{'owner': <%s>, 'key': <%s>, 'client': <%s>, 'redirect': <%s>, 'challenge': <%s>,"
        " 'options': %v}",
        owner, key, authorization->client->id, authorization->redirect,
        get(authorization, "code_challenge"), key_options(authorization, days));
    CroftBusCall call = {CROFT_MANAGER_PATH, "IssueCode", {consent}, .is_own = TRUE};
    g_autoptr(GVariant) code = croft_backend_call(request, &call, NULL, error);
    if (code != NULL)
        redirect_to_client(authorization, "code", g_variant_get_string(code, NULL));
    return code != NULL;
}

gboolean croft_oauth_authorize(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GHashTable) form = croft_oauth_read_form(request, &problem);
    g_autoptr(CroftOauthClient) client =
        form != NULL ? croft_oauth_client_from_id(croft_oauth_get(form, "client_id"), &problem)
                     : NULL;
    AuthorizationRequest authorization = {request, form, client};

    croft_http_request_set_header(request, "Content-Security-Policy", POLICY);
    croft_http_request_set_header(request, "X-Frame-Options", "DENY");
    croft_http_request_set_header(request, "Referrer-Policy", "no-referrer");
    if (client == NULL || !check_request(&authorization, &problem)) {
        show(request, NULL, problem);
    } else if (g_str_equal(request->route->method, "GET")) {
        /* The client may not preset the user's choices. */
        for (const char *const *name =
                 (const char *[]){"access", "reach", "isolated", "days", NULL};
             *name != NULL; name++)
            g_hash_table_remove(form, *name);
        show(request, &authorization, NULL);
    } else if (*get(&authorization, "deny") != '\0') {
        redirect_to_client(&authorization, "error", "access_denied");
    } else if (!allow(&authorization, &problem)) {
        show(request, &authorization, problem);
    }
    return TRUE;
}
