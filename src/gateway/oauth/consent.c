/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * /oauth/authorize: the page that asks for a key, and what it posts. Anyone may register any
 * redirect, so a bad request is shown here, and only the user's own choice sends the browser on.
 */
#include <glib/gi18n.h>

#include "gateway/http/assets.h"
#include "gateway/http/base64url.h"
#include "gateway/oauth/client.h"
#include "gateway/oauth/codes.h"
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
static const char *const powers[] = {
    N_("See sandboxes"),
    N_("Run commands in them, and read and change their files"),
    N_("Make, stop, copy and delete sandboxes"),
    N_("Publish their ports on the web"),
};
G_STATIC_ASSERT(G_N_ELEMENTS(powers) + 1 == G_N_ELEMENTS(scopes));

/* The client's request, which the form carries along. */
static const char *const carried[] = {
    "response_type",         "client_id",      "redirect_uri", "state",
    "code_challenge_method", "code_challenge", "scope",        "resource"};

typedef struct {
    CroftHttpRequest *request;
    GHashTable *form;
    CroftOauthClient *client;
    const char *redirect;
} Asking;

static const char *get(const Asking *asking, const char *name)
{
    return croft_oauth_get(asking->form, name);
}

static gboolean check_asking(Asking *asking, GError **error)
{
    char **redirects = asking->client->redirects;
    gsize size = 0;
    g_autofree void *challenge = croft_base64url_decode(get(asking, "code_challenge"), &size);

    asking->redirect = get(asking, "redirect_uri");
    if (*asking->redirect == '\0' && redirects[1] == NULL)
        asking->redirect = redirects[0];
    if (!croft_oauth_client_allows(asking->client, asking->redirect))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The redirect_uri is not one that the program registered"));
    if (!g_str_equal(get(asking, "response_type"), "code"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("response_type must be code"));
    if (size != CHALLENGE_BYTES || !g_str_equal(get(asking, "code_challenge_method"), "S256"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("PKCE is required: a code_challenge, with code_challenge_method S256"));
    if (strlen(get(asking, "state")) > STATE_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("state may have %d bytes"),
                          STATE_MAX);
    return croft_oauth_check_resource(asking->request, asking->form, error);
}

/* A client that names none of our scopes asks for them all. Any key may look. */
static gboolean asks_for(const Asking *asking, const char *scope)
{
    g_auto(GStrv) named = g_strsplit(get(asking, "scope"), " ", -1);
    gboolean names_any = FALSE;

    for (const char *const *each = scopes; *each != NULL; each++)
        names_any |= g_strv_contains((const char *const *)named, *each);
    return !names_any || g_str_equal(scope, "read") ||
           g_strv_contains((const char *const *)named, scope);
}

static const char *name_of(const Asking *asking)
{
    return *asking->client->name != '\0' ? asking->client->name : _("A program");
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
    const Asking *asking; /* NULL on the page for a bad request */
    const char *problem;
} Page;

static void fill_form(GString *markup, const char *slot, const Asking *asking)
{
    if (g_str_equal(slot, "name")) {
        append_markup(markup, "%s", name_of(asking));
    } else if (g_str_equal(slot, "destination")) {
        g_autofree char *destination = croft_oauth_describe_redirect(asking->redirect);

        append_markup(markup, "%s", destination);
    } else if (g_str_equal(slot, "powers")) {
        for (gsize i = 0; i < G_N_ELEMENTS(powers); i++) {
            if (asks_for(asking, scopes[i]))
                append_markup(markup, "<li>%s</li>", _(powers[i]));
        }
    } else if (g_str_equal(slot, "carried")) {
        for (gsize i = 0; i < G_N_ELEMENTS(carried); i++)
            append_markup(markup, "<input type=\"hidden\" name=\"%s\" value=\"%s\">", carried[i],
                          get(asking, carried[i]));
    } else if (g_str_equal(slot, "access")) {
        append_choices(markup, get(asking, slot),
                       (const char *[]){"all", _("All of the above"), "exec",
                                        _("Look and run commands"), "read", _("Only look"), NULL});
    } else if (g_str_equal(slot, "reach")) {
        append_choices(
            markup, get(asking, slot),
            (const char *[]){"own", _("Only those it makes"), "all", _("All of yours"), NULL});
    } else if (g_str_equal(slot, "isolated")) {
        append_choices(
            markup, get(asking, slot),
            (const char *[]){"yes", _("Always isolated"), "no", _("As it chooses"), NULL});
    } else if (g_str_equal(slot, "days")) {
        append_choices(
            markup, *get(asking, slot) != '\0' ? get(asking, slot) : DEFAULT_DAYS,
            (const char *[]){"1", _("A day"), "30", _("30 days"), "365", _("A year"), NULL});
    }
}

static void fill_content(GString *markup, const char *slot, gconstpointer data)
{
    const Page *page = data;

    if (g_str_equal(slot, "problem"))
        append_markup(markup, "%s", page->problem);
    else if (page->asking != NULL)
        fill_form(markup, slot, page->asking);
}

static void fill_frame(GString *markup, const char *slot, gconstpointer data)
{
    const Page *page = data;

    if (g_str_equal(slot, "title")) {
        g_string_append(markup, page->asking != NULL ? "Allow access" : "Bad request");
    } else if (g_str_equal(slot, "origin")) {
        g_autofree char *origin = croft_http_request_origin(page->request);

        append_markup(markup, "%s", origin);
    } else {
        g_autoptr(GString) content = croft_assets_fill(
            page->asking != NULL ? "oauth/consent.html" : "oauth/refusal.html", fill_content, page);

        g_string_append(markup, content->str);
    }
}

/* @problem may be NULL. */
static void show(CroftHttpRequest *request, const Asking *asking, GError *problem)
{
    guint status = SOUP_STATUS_OK;

    if (problem != NULL) {
        croft_http_request_record_error(request, problem);
        /* A 401 would have to name a scheme, and some browsers would ask for a password. */
        status = problem->code == CROFT_ERROR_UNAUTHORIZED ? SOUP_STATUS_FORBIDDEN
                                                           : croft_error_info(problem)->http_status;
    }

    Page page = {request, asking, problem != NULL ? problem->message : ""};
    g_autoptr(GString) html = croft_assets_fill("oauth/frame.html", fill_frame, &page);
    croft_http_request_reply_bytes(request, status, "text/html; charset=utf-8", html->str,
                                   html->len);
}

static void append_parameter(GString *url, const char *name, const char *value)
{
    g_string_append_printf(url, "%c%s=", strchr(url->str, '?') != NULL ? '&' : '?', name);
    g_string_append_uri_escaped(url, value, NULL, FALSE);
}

static void send_back(const Asking *asking, const char *name, const char *value)
{
    g_autoptr(GString) url = g_string_new(asking->redirect);
    g_autofree char *origin = croft_http_request_origin(asking->request);

    append_parameter(url, name, value);
    if (*get(asking, "state") != '\0')
        append_parameter(url, "state", get(asking, "state"));
    append_parameter(url, "iss", origin);
    croft_http_request_set_header(asking->request, "Location", url->str);
    /* Not 307, with which the browser would post the key there too. */
    croft_http_request_reply_bytes(asking->request, SOUP_STATUS_SEE_OTHER, "text/plain", "", 0);
}

static gboolean holds(GVariant *caller, const char *scope)
{
    g_autofree const char **held = NULL;

    return g_variant_lookup(caller, "scopes", "^a&s", &held) &&
           (g_strv_contains(held, scope) || g_strv_contains(held, "all"));
}

/* What the client asks, the user allows and the key has. */
static GVariant *choose_scopes(const Asking *asking)
{
    GVariantBuilder chosen = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    const char *access = get(asking, "access");

    for (const char *const *scope = scopes; *scope != NULL; scope++) {
        gboolean allowed = *access == '\0' || g_str_equal(access, "all") ||
                           g_str_equal(*scope, access) || g_str_equal(*scope, "read");

        if (allowed && asks_for(asking, *scope) && holds(asking->request->caller, *scope))
            g_variant_builder_add(&chosen, "s", *scope);
    }
    return g_variant_builder_end(&chosen);
}

/* Whether the key will still be good in @seconds, counted from the last moment of a code. */
static gboolean outlasts(GVariant *caller, gint64 seconds)
{
    const char *text = "";

    g_variant_lookup(caller, "expiresAt", "&s", &text);

    g_autoptr(GDateTime) expiry = g_date_time_new_from_iso8601(text, NULL);
    return expiry == NULL || g_date_time_to_unix(expiry) > g_get_real_time() / G_USEC_PER_SEC +
                                                               seconds +
                                                               2 * CROFT_OAUTH_CODE_SECONDS;
}

static GVariant *key_options(const Asking *asking, gint64 days)
{
    GVariantBuilder options = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    gint64 seconds = days * (G_TIME_SPAN_DAY / G_TIME_SPAN_SECOND);

    g_variant_builder_add(&options, "{sv}", "name",
                          g_variant_new_printf("MCP: %s", name_of(asking)));
    g_variant_builder_add_parsed(&options, "{'audience', <'mcp'>}");
    g_variant_builder_add(&options, "{sv}", "scopes", choose_scopes(asking));
    if (!g_str_equal(get(asking, "isolated"), "no"))
        g_variant_builder_add_parsed(&options, "{'isolated', <true>}");
    if (g_str_equal(get(asking, "reach"), "all") &&
        !g_variant_lookup(asking->request->caller, "sandbox", "&s", NULL))
        g_variant_builder_add_parsed(&options, "{'allSandboxes', <true>}");
    /* Otherwise it expires with the key that made it. */
    if (outlasts(asking->request->caller, seconds))
        g_variant_builder_add_parsed(&options, "{'expiresInSeconds', <%x>}", seconds);
    return g_variant_builder_end(&options);
}

static gboolean allow(const Asking *asking, GError **error)
{
    CroftHttpRequest *request = asking->request;
    g_autofree char *key = g_strstrip(g_strdup(get(asking, "key")));
    const char *owner = "", *days_text = get(asking, "days");
    gint64 days;

    if (!g_ascii_string_to_signed(*days_text != '\0' ? days_text : DEFAULT_DAYS, 10, 1, DAYS_MAX,
                                  &days, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("days must be from 1 to %d"),
                          DAYS_MAX);
    if (*key == '\0')
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED, _("Paste a key from croft key create"));
    if (!croft_auth_use_key(request, key, error))
        return FALSE;
    if (!holds(request->caller, "keys"))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("This key may not make keys: use one that has the scope keys"));
    g_variant_lookup(request->caller, "owner", "&s", &owner);

    g_autofree char *code = croft_oauth_code_issue(
        g_variant_new_parsed("{'owner': <%s>, 'key': <%s>, 'client': <%s>, 'redirect': <%s>,"
                             " 'challenge': <%s>, 'options': %v}",
                             owner, key, asking->client->id, asking->redirect,
                             get(asking, "code_challenge"), key_options(asking, days)),
        error);
    if (code != NULL)
        send_back(asking, "code", code);
    return code != NULL;
}

gboolean croft_oauth_authorize(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GHashTable) form = croft_oauth_read_form(request, &problem);
    g_autoptr(CroftOauthClient) client =
        form != NULL ? croft_oauth_client_from_id(croft_oauth_get(form, "client_id"), &problem)
                     : NULL;
    Asking asking = {request, form, client};

    croft_http_request_set_header(request, "Content-Security-Policy", POLICY);
    croft_http_request_set_header(request, "X-Frame-Options", "DENY");
    croft_http_request_set_header(request, "Referrer-Policy", "no-referrer");
    if (client == NULL || !check_asking(&asking, &problem)) {
        show(request, NULL, problem);
    } else if (g_str_equal(request->route->method, "GET")) {
        /* The client has no say in what the user's choices start as. */
        for (const char *const *name =
                 (const char *[]){"access", "reach", "isolated", "days", NULL};
             *name != NULL; name++)
            g_hash_table_remove(form, *name);
        show(request, &asking, NULL);
    } else if (*get(&asking, "deny") != '\0') {
        send_back(&asking, "error", "access_denied");
    } else if (!allow(&asking, &problem)) {
        show(request, &asking, problem);
    }
    return TRUE;
}
