/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/server/auth.h"

#include <glib/gi18n.h>
#include <poll.h>

#include "channel/host-service.h"
#include "common/key.h"
#include "gateway/backend/backend.h"
#include "gateway/http/connection-table.h"

#define BEARER_SCHEME "Bearer "
#define BEARER_PROTOCOL "bearer."

gboolean croft_auth_backlog_is_full(CroftConnectionTable *connections)
{
    CroftLimitGroup endpoint = croft_limit_group(&croft_limit_group_unidentified, "");

    return croft_connection_table_is_full(connections, &endpoint);
}

gboolean croft_auth_admit(CroftHttpRequest *request, GError **error)
{
    CroftLimitGroup groups[CROFT_LIMIT_GROUPS] = {
        croft_limit_group(&croft_limit_group_unidentified, "")};

    if (request->endpoint == CROFT_HTTP_ENDPOINT_LOCAL) {
        g_autofree char *name = g_strdup_printf("%u", request->peer.uid);

        groups[0] = croft_limit_group(
            request->peer.uid == 0 ? &croft_limit_group_root : &croft_limit_group_user, name);
    }
    return croft_connection_table_charge(request, groups, error);
}

static gint64 expiry_of(GVariant *caller)
{
    const char *text;

    if (!g_variant_lookup(caller, "expiresAt", "&s", &text))
        return 0;

    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    return time != NULL ? (g_date_time_to_unix(time) + 1) * G_USEC_PER_SEC : 0;
}

/* Asks croft-machined whose the credential is, and charges the request to their limit groups. */
static gboolean authenticate(CroftHttpRequest *request, GError **error)
{
    CroftBusCall call = {CROFT_MANAGER_PATH, "DescribeCaller"};
    g_autoptr(GVariant) caller = croft_backend_call(request, &call, NULL, error);
    const char *owner = "", *sandbox;

    if (caller == NULL || !croft_connection_table_confirm_key(request, expiry_of(caller), error))
        return FALSE;
    g_variant_lookup(caller, "owner", "&s", &owner);

    CroftLimitGroup groups[CROFT_LIMIT_GROUPS] = {
        croft_limit_group(&croft_limit_group_owner, owner)};
    if (g_variant_lookup(caller, "sandbox", "&s", &sandbox))
        groups[1] = croft_limit_group(&croft_limit_group_sandbox, sandbox);
    else if (g_str_equal(owner, "root"))
        groups[0] = croft_limit_group(&croft_limit_group_root, owner);
    g_clear_pointer(&request->caller, g_variant_unref);
    request->caller = g_steal_pointer(&caller);
    return croft_connection_table_charge(request, groups, error);
}

/* Takes no byte past the line's end: the rest is libsoup's. */
static gboolean read_line(int socket, char *line, gsize room)
{
    gint64 deadline = g_get_monotonic_time() + CROFT_AUTH_TICKET_SECONDS * G_TIME_SPAN_SECOND;

    for (gsize used = 0; used < room;) {
        gint64 left_ms = MAX(deadline - g_get_monotonic_time(), 0) / 1000;

        poll(&(struct pollfd){socket, POLLIN}, 1, (int)left_ms);

        gssize size = recv(socket, line + used, room - used, MSG_PEEK | MSG_DONTWAIT);
        char *end = size > 0 ? memchr(line + used, '\n', size) : NULL;
        if (end != NULL)
            size = end + 1 - (line + used);
        if (size <= 0 || recv(socket, line + used, size, MSG_DONTWAIT) != size)
            return FALSE;
        used += size;
        if (end != NULL) {
            *end = '\0';
            return strlen(line) == used - 1;
        }
    }
    return FALSE;
}

gboolean croft_auth_read_ticket(CroftHttpRequest *request, GError **error)
{
    char line[sizeof CROFT_TICKET_PREFIX + CROFT_TICKET_MAX];
    const char *ticket = line + strlen(CROFT_TICKET_PREFIX);

    if (!read_line(request->socket, line, sizeof line) ||
        !g_str_has_prefix(line, CROFT_TICKET_PREFIX) || *ticket == '\0' ||
        ticket[strspn(ticket, CROFT_TICKET_CHARACTERS)] != '\0')
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("This socket is for sandboxes' links: use api.sock"));
    request->credential = g_strdup(ticket);
    return authenticate(request, error);
}

char *croft_auth_find_bearer(CroftHttpRequest *request)
{
    const char *header = croft_http_request_header(request, "Authorization");
    const char *protocols = croft_http_request_header(request, "Sec-WebSocket-Protocol");

    if (header != NULL && g_ascii_strncasecmp(header, BEARER_SCHEME, strlen(BEARER_SCHEME)) == 0)
        return g_strstrip(g_strdup(header + strlen(BEARER_SCHEME)));

    g_auto(GStrv) offered = g_strsplit(protocols != NULL ? protocols : "", ",", -1);
    for (char **each = offered; *each != NULL; each++) {
        if (g_str_has_prefix(g_strstrip(*each), BEARER_PROTOCOL))
            return g_strdup(*each + strlen(BEARER_PROTOCOL));
    }
    return NULL;
}

/* The ID of croft_ID_..., or NULL for what cannot be a key. */
static char *id_of(const char *key)
{
    if (!g_str_has_prefix(key, CROFT_KEY_PREFIX) || strlen(key) > CROFT_AUTH_KEY_MAX ||
        !g_str_is_ascii(key))
        return NULL;

    const char *id = key + strlen(CROFT_KEY_PREFIX), *end = strchr(id, '_');
    return end != NULL ? g_strndup(id, end - id) : NULL;
}

gboolean croft_auth_use_key(CroftHttpRequest *request, const char *key, GError **error)
{
    if (request->endpoint != CROFT_HTTP_ENDPOINT_EDGE)
        return TRUE;
    if (key == NULL || *key == '\0')
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("A key is required: make one with croft key create, and send it as "
                            "\"Authorization: Bearer KEY\""));

    g_autofree char *normal = croft_key_normalize(key);
    g_autofree char *id = id_of(normal);
    if (id == NULL)
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("That is not a key: one starts with croft_, and comes from croft key "
                            "create"));
    croft_connection_table_propose_key(request, id);
    g_free(request->credential);
    request->credential = g_steal_pointer(&normal);
    return authenticate(request, error);
}

gboolean croft_auth_count_anonymous(CroftHttpRequest *request, GError **error)
{
    if (request->endpoint != CROFT_HTTP_ENDPOINT_EDGE || request->caller != NULL)
        return TRUE;

    CroftLimitGroup groups[CROFT_LIMIT_GROUPS] = {
        croft_limit_group(&croft_limit_group_anonymous, ""),
        croft_limit_group(&croft_limit_group_address, croft_http_request_address(request)),
    };
    return croft_connection_table_charge(request, groups, error);
}

gboolean croft_auth_count_refused(CroftHttpRequest *request)
{
    CroftLimitGroup groups[CROFT_LIMIT_GROUPS] = {{NULL}};
    const char *owner = "";

    if (request->groups[0].kind != &croft_limit_group_unidentified)
        return TRUE;
    if (request->caller != NULL) {
        g_variant_lookup(request->caller, "owner", "&s", &owner);
        groups[0] = croft_limit_group(&croft_limit_group_refused, owner);
    } else if (request->endpoint == CROFT_HTTP_ENDPOINT_GUEST) {
        groups[0] = croft_limit_group(&croft_limit_group_anonymous, "");
        groups[1] = croft_limit_group(&croft_limit_group_address,
                                      request->credential != NULL ? request->credential : "");
    } else {
        return croft_auth_count_anonymous(request, NULL);
    }
    return croft_connection_table_charge(request, groups, NULL);
}

gboolean croft_auth_identify(CroftHttpRequest *request, GError **error)
{
    const CroftSite *site = request->site;

    if (request->endpoint != CROFT_HTTP_ENDPOINT_EDGE)
        return TRUE;
    if (request->route->keyless)
        return croft_auth_count_anonymous(request, error);

    g_autofree char *key =
        site->find_key != NULL ? site->find_key(request) : croft_auth_find_bearer(request);
    return croft_auth_use_key(request, key, error);
}
