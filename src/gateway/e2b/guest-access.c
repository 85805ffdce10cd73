/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/guest-access.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "common/vardict.h"
#include "gateway/backend/backend.h"
#include "gateway/http/base64url.h"
#include "gateway/server/auth.h"

#define SANDBOX_HEADER "E2b-Sandbox-Id"
#define TOKEN_HEADER "X-Access-Token"
#define PORT_DIGITS 5
#define SIGNATURE_PREFIX "v1_"
/* No URL's signature begins so, since one has three colons before its token. */
#define CONTEXTS_PREFIX "contexts:"
#define DIGEST_SIZE 32
#define DIGEST_LENGTH 43

static const char *path_of(const CroftHttpRequest *request)
{
    return g_uri_get_path(soup_server_message_get_uri(request->message));
}

/* The ID of a Host that is PORT-ID.DOMAIN, or NULL. */
static char *id_in_host(const CroftHttpRequest *request)
{
    const char *host = croft_http_request_header(request, "Host");

    if (host == NULL || strspn(host, G_CSET_DIGITS) != PORT_DIGITS || host[PORT_DIGITS] != '-')
        return NULL;

    const char *start = host + PORT_DIGITS + 1;
    g_autofree char *id = g_ascii_strdown(start, (gssize)strcspn(start, "."));
    return croft_id_is_valid(id) ? g_steal_pointer(&id) : NULL;
}

static char *find_id(const CroftHttpRequest *request)
{
    char *id = id_in_host(request);

    return id != NULL ? id : g_strdup(croft_http_request_header(request, SANDBOX_HEADER));
}

gboolean croft_e2b_names_sandbox(const CroftHttpRequest *request)
{
    g_autofree char *id = find_id(request);

    return id != NULL;
}

gboolean croft_e2b_is_for_port(const CroftHttpRequest *request, const char *port)
{
    const char *header = croft_http_request_header(request, "E2b-Sandbox-Port");
    g_autofree char *id = id_in_host(request);

    if (id != NULL)
        return strncmp(croft_http_request_header(request, "Host"), port, PORT_DIGITS) == 0;
    return g_str_equal(header != NULL ? header : CROFT_E2B_ENVD_PORT, port);
}

static void set_sandbox(CroftHttpRequest *request, const char *id)
{
    g_free(request->captures[0]);
    request->captures[0] = g_strdup(id);
}

gboolean croft_e2b_name_sandbox(CroftHttpRequest *request, GError **error)
{
    g_autofree char *id = find_id(request);

    if (id == NULL || !croft_id_is_valid(id))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s must be a sandbox's id: update the SDK"), SANDBOX_HEADER);
    set_sandbox(request, id);
    return TRUE;
}

static GVariant *check_signature(CroftHttpRequest *request, const char *signature,
                                 const char *before, const char *after, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *id = find_id(request);

    g_variant_dict_insert(&options, "before", "s", before);
    g_variant_dict_insert(&options, "after", "s", after);
    if (id != NULL)
        g_variant_dict_insert(&options, "sandbox", "s", croft_id_is_valid(id) ? id : "-");

    g_autoptr(GVariant) held = g_variant_ref_sink(g_variant_dict_end(&options));
    CroftBusCall call = {CROFT_MANAGER_PATH,
                         "CheckSignature",
                         {g_variant_new_string(signature)},
                         held,
                         .is_own = TRUE};
    return croft_backend_call(request, &call, NULL, error);
}

char *croft_e2b_make_traffic_token(const char *port_token, const char *access_token)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[DIGEST_SIZE];
    gsize size = sizeof digest;

    if (access_token == NULL)
        return g_strdup(port_token);
    g_checksum_update(checksum, (const guchar *)CONTEXTS_PREFIX, -1);
    g_checksum_update(checksum, (const guchar *)access_token, -1);
    g_checksum_get_digest(checksum, digest, &size);

    g_autofree char *hash = croft_base64url_encode(digest, size);
    return port_token != NULL ? g_strconcat(port_token, "_", hash, NULL) : g_steal_pointer(&hash);
}

static char *redeem_traffic_token(CroftHttpRequest *request, const char *token)
{
    if (token == NULL || strlen(token) < DIGEST_LENGTH || !g_str_is_ascii(token) ||
        !croft_e2b_names_sandbox(request))
        return NULL;

    g_autofree char *hash = g_strdup(token + strlen(token) - DIGEST_LENGTH);
    g_autofree char *signature =
        g_strconcat(SIGNATURE_PREFIX, g_strdelimit(g_strdelimit(hash, "-", '+'), "_", '/'), NULL);
    g_autoptr(GVariant) found = check_signature(request, signature, CONTEXTS_PREFIX, "", NULL);
    return found != NULL ? g_strdup(croft_vardict_text(found, "key")) : NULL;
}

char *croft_e2b_find_key(CroftHttpRequest *request)
{
    const char *key = croft_http_request_header(request, TOKEN_HEADER);

    if (key == NULL)
        key = croft_http_request_header(request, "X-API-KEY");
    if (key != NULL || !g_str_has_prefix(path_of(request), "/contexts"))
        return g_strdup(key);
    return redeem_traffic_token(request,
                                croft_http_request_header(request, "E2b-Traffic-Access-Token"));
}

gboolean croft_e2b_is_signed(const CroftHttpRequest *request)
{
    if (!g_str_equal(path_of(request), "/files") ||
        croft_http_request_header(request, TOKEN_HEADER) != NULL)
        return FALSE;

    g_autoptr(GHashTable) query =
        croft_e2b_parse_query(g_uri_get_query(soup_server_message_get_uri(request->message)), NULL);
    return query != NULL && g_hash_table_contains(query, "signature");
}

static const char *query_or_empty(const CroftE2bCall *call, const char *name)
{
    const char *value = croft_e2b_query(call, name);

    return value != NULL ? value : "";
}

gboolean croft_e2b_use_signature(CroftE2bCall *call, const char *operation, GError **error)
{
    CroftHttpRequest *request = call->request;
    const char *user = query_or_empty(call, "username");
    const char *expiry = croft_e2b_query(call, "signature_expiration");
    gint64 expires_at = G_MAXINT64;

    if (!croft_e2b_query_number(call, "signature_expiration", 0, G_MAXINT64, &expires_at, error))
        return FALSE;
    /* With one, the end of a signed path could pass for an operation and a user. */
    if (strchr(user, ':') != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A user's name has no colon"));

    g_autofree char *before =
        g_strdup_printf("%s:%s:%s:", query_or_empty(call, "path"), operation, user);
    g_autofree char *after = g_strconcat(expiry != NULL ? ":" : "", expiry, NULL);
    g_autoptr(GVariant) found =
        check_signature(request, query_or_empty(call, "signature"), before, after, error);
    if (found == NULL)
        return FALSE;
    /* Not translated: these are E2B's words. */
    if (expires_at < g_get_real_time() / G_USEC_PER_SEC)
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED, "signature is already expired");

    /* It could name another user than the one that was signed for. */
    soup_message_headers_remove(soup_server_message_get_request_headers(request->message),
                                "Authorization");
    set_sandbox(request, croft_vardict_text(found, "sandbox"));
    return croft_auth_use_key(request, croft_vardict_text(found, "key"), error);
}

GVariant *croft_e2b_describe_guest_error(CroftHttpRequest *request, const GError *error,
                                         guint *status, SoupMessageHeaders *headers)
{
    if (g_error_matches(error, CROFT_ERROR, CROFT_E2B_ERROR_UNSUPPORTED))
        *status = SOUP_STATUS_NOT_IMPLEMENTED;
    return g_variant_new_parsed("{'code': <%u>, 'message': <%s>}", *status, error->message);
}
