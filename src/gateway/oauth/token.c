/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * POST /oauth/token. A code and its PKCE verifier make a key that works only at /mcp. The client
 * gets tokens that stand for it.
 */
#include <glib/gi18n.h>

#include "gateway/backend/backend.h"
#include "gateway/http/base64url.h"
#include "gateway/oauth/client.h"
#include "gateway/oauth/oauth.h"
#include "gateway/server/auth.h"

#define VERIFIER_MIN 43
#define VERIFIER_MAX 128
#define SHA256_BYTES 32
#define ACCESS_TOKEN_SECONDS 3600

static const char *text_of(GVariant *object, const char *name)
{
    const char *text = "";

    g_variant_lookup(object, name, "&s", &text);
    return text;
}

static gboolean meets_challenge(const char *verifier, const char *challenge)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[SHA256_BYTES];

    g_checksum_update(sum, (const guchar *)verifier, -1);
    g_checksum_get_digest(sum, digest, &(gsize){sizeof digest});

    g_autofree char *answer = croft_base64url_encode(digest, sizeof digest);
    return strlen(verifier) >= VERIFIER_MIN && strlen(verifier) <= VERIFIER_MAX &&
           g_str_equal(answer, challenge);
}

static gboolean matches_consent(GHashTable *form, GVariant *consent)
{
    const char *redirect = croft_oauth_get(form, "redirect_uri");

    return g_str_equal(croft_oauth_get(form, "client_id"), text_of(consent, "client")) &&
           (*redirect == '\0' || g_str_equal(redirect, text_of(consent, "redirect"))) &&
           meets_challenge(croft_oauth_get(form, "code_verifier"), text_of(consent, "challenge"));
}

/* What croft-machined refuses for good is reported as invalid_grant. */
static gboolean fail_with(CroftHttpRequest *request, GError *cause, GError **error)
{
    const CroftErrorInfo *info = croft_error_info(cause);

    if (!info->retryable && info->http_status < SOUP_STATUS_INTERNAL_SERVER_ERROR)
        return croft_oauth_fail(request, error, "invalid_grant", cause->message);
    return croft_fail(error, cause->code, "%s", cause->message);
}

/* A code that is used twice has leaked, so the key that was issued for it is revoked. */
static gboolean fail_reused(CroftHttpRequest *request, const char *key_id, GError **error)
{
    if (*key_id != '\0') {
        g_autoptr(GVariant) done = croft_backend_call_manager(request, "RevokeKey", key_id, NULL);
    }
    return croft_oauth_fail(request, error, "invalid_grant",
                            _("The code has been used before: authorize again"));
}

/* @method makes tokens of @grant. A client that does not refresh gets one that lasts. */
static gboolean reply_tokens(CroftHttpRequest *request, GHashTable *form, const char *method,
                             const char *grant, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(CroftOauthClient) client =
        croft_oauth_client_from_id(croft_oauth_get(form, "client_id"), &cause);

    if (client == NULL)
        return croft_oauth_fail(request, error, "invalid_client", cause->message);

    CroftBusCall call = {
        CROFT_MANAGER_PATH,
        method,
        {g_variant_new_string(grant), g_variant_new_string(client->id)},
        g_variant_new_parsed("{'lifeSeconds': <%i>}", client->refreshes ? ACCESS_TOKEN_SECONDS : 0),
        .is_own = TRUE};
    g_autoptr(GVariant) tokens = croft_backend_call(request, &call, NULL, &cause);
    if (tokens == NULL)
        return fail_with(request, cause, error);

    GVariantBuilder answer = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_autoptr(GDateTime) expiry = g_date_time_new_from_iso8601(text_of(tokens, "expiresAt"), NULL);
    g_variant_builder_add_parsed(&answer, "{'access_token', <%s>}", text_of(tokens, "accessToken"));
    g_variant_builder_add_parsed(&answer, "{'token_type', <'Bearer'>}");
    if (expiry != NULL)
        g_variant_builder_add_parsed(&answer, "{'expires_in', <%x>}",
                                     g_date_time_to_unix(expiry) -
                                         g_get_real_time() / G_USEC_PER_SEC);
    g_variant_builder_add_parsed(&answer, "{'refresh_token', <%s>}",
                                 text_of(tokens, "refreshToken"));
    g_variant_builder_add_parsed(&answer, "{'scope', <%s>}", text_of(tokens, "scope"));
    croft_http_request_reply(request, SOUP_STATUS_OK, g_variant_builder_end(&answer));
    return TRUE;
}

/* @options may be NULL; floating ones are consumed. */
static GVariant *use_code(CroftHttpRequest *request, const char *code, GVariant *options,
                          GError **error)
{
    CroftBusCall call = {
        CROFT_MANAGER_PATH, "UseCode", {g_variant_new_string(code)}, options, .is_own = TRUE};

    return croft_backend_call(request, &call, NULL, error);
}

static gboolean exchange_code(CroftHttpRequest *request, GHashTable *form, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const char *code = croft_oauth_get(form, "code");
    g_autoptr(GVariant) found = use_code(request, code, NULL, &cause);
    g_autoptr(GVariant) consent =
        found != NULL ? g_variant_lookup_value(found, "consent", G_VARIANT_TYPE_VARDICT) : NULL;

    if (cause != NULL && cause->code != CROFT_ERROR_NOT_FOUND)
        return fail_with(request, cause, error);
    if (consent == NULL || !matches_consent(form, consent))
        return croft_oauth_fail(request, error, "invalid_grant",
                                _("The code has expired, or is not for this client_id, "
                                  "redirect_uri and code_verifier: authorize again"));
    if (!croft_auth_use_key(request, text_of(consent, "key"), &cause))
        return fail_with(request, cause, error);

    g_autoptr(GVariant) before =
        use_code(request, code, g_variant_new_parsed("{'spend': <true>}"), &cause);
    gboolean was_spent = TRUE;
    if (before == NULL)
        return fail_with(request, cause, error);
    g_variant_lookup(before, "spent", "b", &was_spent);
    if (was_spent)
        return fail_reused(request, text_of(before, "key"), error);

    g_autoptr(GVariant) options = g_variant_lookup_value(consent, "options", NULL);
    g_autoptr(GVariant) key = croft_backend_call(
        request, &(CroftBusCall){CROFT_MANAGER_PATH, "CreateKey", .options = options}, NULL,
        &cause);
    if (key == NULL)
        return fail_with(request, cause, error);

    /* Should this fail, a second use is still refused, but revokes nothing. */
    g_autoptr(GVariant) noted =
        use_code(request, code, g_variant_new_parsed("{'key': <%s>}", text_of(key, "id")), NULL);
    return reply_tokens(request, form, "IssueTokens", text_of(key, "key"), error);
}

gboolean croft_oauth_token(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GHashTable) form = croft_oauth_read_form(request, error);

    if (form == NULL || !croft_oauth_check_resource(request, form, error))
        return FALSE;

    const char *grant_type = croft_oauth_get(form, "grant_type");
    if (g_str_equal(grant_type, "authorization_code"))
        return exchange_code(request, form, error);
    if (g_str_equal(grant_type, "refresh_token"))
        return reply_tokens(request, form, "RefreshTokens", croft_oauth_get(form, "refresh_token"),
                            error);
    return croft_oauth_fail(
        request, error, "unsupported_grant_type",
        _("grant_type must be authorization_code or refresh_token, in a form-encoded body"));
}
