/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/request.h"

#include "common/hosted.h"
#include "proxy/http/body.h"

#define PARAMETER "_token"
#define TOKEN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

void croft_hosted_request_free(CroftHostedRequest *request)
{
    g_ptr_array_unref(request->tokens);
    g_ptr_array_unref(request->candidates);
    g_byte_array_unref(request->forwarded);
    g_free(request->location);
    g_free(request);
}

static gboolean take_name(CroftHostedRequest *request, const char *subdomain, const char *port)
{
    guint64 number;

    /* With a leading zero, one port would have many origins. */
    if (!croft_id_is_valid(subdomain) || port[0] == '0' ||
        !g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, &number, NULL))
        return FALSE;
    g_strlcpy(request->subdomain, subdomain, sizeof request->subdomain);
    request->port = number;
    return TRUE;
}

/* The edge has checked the domain. */
static void read_host(CroftHostedRequest *request, const char *host)
{
    g_autofree char *label = g_ascii_strdown(host, (gssize)strcspn(host, "."));
    char *dash = strchr(label, '-');

    if (dash == NULL)
        return;
    *dash = '\0';
    if (!take_name(request, label, dash + 1))
        request->has_e2b_name = take_name(request, dash + 1, label);
}

static void add_once(GPtrArray *list, const char *token)
{
    if (list->len < CROFT_PORT_TOKENS_MAX &&
        !g_ptr_array_find_with_equal_func(list, token, g_str_equal, NULL))
        g_ptr_array_add(list, g_strdup(token));
}

static void add_token(CroftHostedRequest *request, const char *token)
{
    gsize length = strspn(token, TOKEN_CHARACTERS);

    if (length > 0 && length <= CROFT_TOKEN_BYTES_MAX && token[length] == '\0')
        add_once(request->tokens, token);
}

/* The value of _token=VALUE if it has a token's form, without what was pasted along with it. */
static char *read_candidate(const char *pair)
{
    const char *equals = pair + strcspn(pair, "=");
    g_autofree char *name = g_uri_unescape_segment(pair, equals, NULL);

    if (g_strcmp0(name, PARAMETER) != 0 || *equals != '=' ||
        strspn(equals + 1, G_CSET_DIGITS "abcdef") != CROFT_HOSTED_TOKEN_DIGITS)
        return NULL;
    return g_strndup(equals + 1, CROFT_HOSTED_TOKEN_DIGITS);
}

static GStrv split_query(const char *url)
{
    const char *mark = strchr(url, '?');

    return g_strsplit(mark != NULL ? mark + 1 : "", "&", -1);
}

static void find_candidates(const char *url, GPtrArray *found)
{
    g_auto(GStrv) pairs = split_query(url);

    for (char **pair = pairs; *pair != NULL; pair++) {
        g_autofree char *candidate = read_candidate(*pair);

        if (candidate != NULL)
            add_once(found, candidate);
    }
}

static char *search_referer(const char *value, gpointer found)
{
    find_candidates(value, found);
    return g_strdup(value);
}

/* Removes the candidates that are not among @unknown. The rest stays byte for byte. */
static char *strip_url(const char *url, gpointer unknown)
{
    g_auto(GStrv) pairs = split_query(url);

    if (pairs[0] == NULL)
        return g_strdup(url);

    GString *kept = g_string_new_len(url, (gssize)strcspn(url, "?"));
    char separator = '?';

    for (char **pair = pairs; *pair != NULL; pair++) {
        g_autofree char *candidate = read_candidate(*pair);

        if (candidate == NULL || (unknown != NULL && g_strv_contains(unknown, candidate))) {
            g_string_append(g_string_append_c(kept, separator), *pair);
            separator = '&';
        }
    }
    return g_string_free(kept, FALSE);
}

static char *take_header(const char *value, gpointer request)
{
    /* E2B's traffic token has a second part, which is for the gateway. */
    gboolean has_two_parts = strcspn(value, "_") == CROFT_HOSTED_TOKEN_DIGITS;
    g_autofree char *token =
        has_two_parts ? g_strndup(value, CROFT_HOSTED_TOKEN_DIGITS) : g_strdup(value);

    add_token(request, token);
    return NULL;
}

gboolean croft_cookie_is_ours(const char *pair)
{
    /* The value of a cookie without a name is sent back alone, and can then pass for a pair. */
    pair += strspn(pair, " \t=");
    if (g_ascii_strncasecmp(pair, CROFT_COOKIE_NAME, strlen(CROFT_COOKIE_NAME)) != 0)
        return FALSE;
    pair += strlen(CROFT_COOKIE_NAME);
    return pair[strspn(pair, " \t")] == '=';
}

static char *take_cookie(const char *value, gpointer tokens)
{
    g_auto(GStrv) pairs = g_strsplit(value, ";", -1);
    g_autoptr(GString) kept = g_string_new(NULL);

    for (char **pair = pairs; *pair != NULL; pair++) {
        if (croft_cookie_is_ours(*pair))
            g_ptr_array_add(tokens, g_strdup(g_strstrip(strrchr(*pair, '=') + 1)));
        else
            g_string_append(g_string_append_c(kept, ';'), *pair);
    }
    return kept->len > 1 ? g_strdup(kept->str + 1) : NULL;
}

static gboolean has(const CroftHead *head, const char *name, const char *value)
{
    return g_strcmp0(croft_head_get(head, name), value) == 0;
}

static gboolean is_own_origin(const char *origin, const char *host)
{
    g_autofree char *own = g_strconcat("https://", host, NULL);

    if (g_str_has_suffix(own, ":443"))
        *strrchr(own, ':') = '\0';
    return g_ascii_strcasecmp(origin, own) == 0;
}

/*
 * All sandboxes are one site to a browser, so SameSite does not keep them apart. Origin is absent
 * from images, scripts and frames, but Sec-Fetch-Site is not. Following a link is always allowed.
 */
static gboolean is_foreign(const CroftHead *head, const char *host, gboolean is_get_or_head)
{
    const char *origin = croft_head_get(head, "origin");
    const char *site = croft_head_get(head, "sec-fetch-site");
    gboolean same_origin = g_strcmp0(site, "same-origin") == 0;

    /* A page with Referrer-Policy: no-referrer posts its own forms with the origin "null". */
    if (origin != NULL)
        return !is_own_origin(origin, host) && !(same_origin && g_str_equal(origin, "null"));
    if (site == NULL || same_origin || g_str_equal(site, "none"))
        return FALSE;
    return !(is_get_or_head && has(head, "sec-fetch-mode", "navigate") &&
             has(head, "sec-fetch-dest", "document"));
}

/* A client may send a whole URL, whose host the edge has compared with Host. */
static char *origin_form(const char *target)
{
    const char *slashes = strstr(target, "://");

    if (target[0] == '/' || g_str_equal(target, "*"))
        return g_strdup(target);
    if (slashes == NULL)
        return NULL;

    const char *path = slashes + 3 + strcspn(slashes + 3, "/?");
    return g_strconcat(path[0] == '/' ? "" : "/", path, NULL);
}

/* A browser would read //example.org, and /\example.org, as another host. */
static char *local_reference(const char *target)
{
    return g_strconcat(strchr("/\\\t", target[1]) != NULL && target[1] != '\0' ? "/." : "", target,
                       NULL);
}

static void take_tokens(CroftHostedRequest *request, CroftHead *head, const char *target)
{
    gboolean is_get_or_head = request->is_head || g_str_equal(head->method, "GET");
    gboolean foreign = is_foreign(head, croft_head_get(head, "host"), is_get_or_head);
    g_autoptr(GPtrArray) cookies = g_ptr_array_new_with_free_func(g_free);

    g_free(head->target);
    head->target = g_strdup(target);
    /* Another origin's script or image could not use the cookie, so it is served at once. */
    request->may_redirect = is_get_or_head && !request->is_upgrade &&
                            (!foreign || has(head, "sec-fetch-mode", "navigate"));

    croft_head_edit(head, "x-croft-token", take_header, request);
    croft_head_edit(head, "e2b-traffic-access-token", take_header, request);
    croft_head_edit(head, "cookie", take_cookie, cookies);
    request->cookie_refused = foreign && cookies->len > 0;
    for (guint i = 0; !foreign && i < cookies->len; i++)
        add_token(request, cookies->pdata[i]);
    find_candidates(target, request->tokens);
    find_candidates(target, request->candidates);
    croft_head_edit(head, "referer", search_referer, request->candidates);
}

static void set_connection(CroftHostedRequest *request, CroftHead *head)
{
    croft_head_remove(head, "connection");
    croft_head_remove(head, "keep-alive");
    if (!request->is_upgrade)
        croft_head_remove(head, "upgrade");
    if (!request->is_replayable)
        croft_head_add(head, "connection", request->is_upgrade ? "Upgrade" : "close");
}

CroftHostedRequest *croft_hosted_request_from_head(CroftHead *head)
{
    static const char *const safe[] = {"GET", "HEAD", "OPTIONS", NULL};
    g_autofree char *target = origin_form(head->target);
    const char *host = croft_head_get(head, "host");
    CroftBody body;

    if (target == NULL || host == NULL || !croft_body_init(&body, head))
        return NULL;

    CroftHostedRequest *request = g_new0(CroftHostedRequest, 1);
    request->tokens = g_ptr_array_new_null_terminated(CROFT_PORT_TOKENS_MAX, g_free, TRUE);
    request->candidates = g_ptr_array_new_null_terminated(CROFT_PORT_TOKENS_MAX, g_free, TRUE);
    request->forwarded = g_byte_array_new();
    request->is_head = g_str_equal(head->method, "HEAD");
    request->is_upgrade =
        croft_head_lists(head, "connection", "upgrade") && croft_head_get(head, "upgrade") != NULL;
    request->accepts_chunked = head->is_http_1_1;
    request->is_replayable =
        head->is_http_1_1 && !request->is_upgrade && g_strv_contains(safe, head->method) &&
        (body.state == CROFT_BODY_COMPLETE || body.state == CROFT_BODY_UNTIL_CLOSE);
    request->accepts_html = croft_head_lists(head, "accept", "text/html");
    read_host(request, host);
    take_tokens(request, head, target);
    set_connection(request, head);
    return request;
}

void croft_hosted_request_finish(CroftHostedRequest *request, CroftHead *head,
                                 const char *const *unknown)
{
    g_autofree char *target = head->target;

    head->target = strip_url(target, (gpointer)unknown);
    if (request->may_redirect && !g_str_equal(head->target, target))
        request->location = local_reference(head->target);
    croft_head_edit(head, "referer", strip_url, (gpointer)unknown);
    croft_head_write(head, request->forwarded);
}

static char *replace_value(const char *old, gpointer value)
{
    return g_strdup(value);
}

void croft_hosted_request_set_host(CroftHostedRequest *request, CroftHead *head,
                                   const char *host_header)
{
    g_autoptr(GString) host = g_string_new(host_header);
    g_autofree char *port = g_strdup_printf("%u", request->port);

    if (host_header == NULL)
        return;
    g_string_replace(host, CROFT_HOSTED_PORT_MARK, port, 0);
    croft_head_edit(head, "host", replace_value, host->str);
    croft_head_write(head, g_byte_array_set_size(request->forwarded, 0));
}
