/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/caller.h"

#include <glib/gi18n.h>
#include <poll.h>

#include "gateway/ledger.h"
#include "gateway/machined.h"
#include "gateway/site.h"

#define KEY_PREFIX "croft_"
#define BEARER_SCHEME "Bearer "
#define BEARER_PROTOCOL "bearer."
#define TICKET_PREFIX "croft1 "
#define TICKET_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

gboolean croft_caller_door_is_full(CroftLedger *ledger)
{
    CroftShare door = croft_share(&croft_share_door, "");

    return croft_ledger_is_full(ledger, &door);
}

gboolean croft_caller_admit(CroftRequest *request, GError **error)
{
    CroftShare shares[CROFT_REQUEST_SHARES] = {croft_share(&croft_share_door, "")};

    if (request->door == CROFT_DOOR_LOCAL) {
        g_autofree char *name = g_strdup_printf("%u", request->peer.uid);

        shares[0] =
            croft_share(request->peer.uid == 0 ? &croft_share_root : &croft_share_user, name);
    }
    return croft_ledger_charge(request, shares, error);
}

static gint64 expiry_of(GVariant *caller)
{
    const char *text;

    if (!g_variant_lookup(caller, "expiresAt", "&s", &text))
        return 0;

    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    return time != NULL ? (g_date_time_to_unix(time) + 1) * G_USEC_PER_SEC : 0;
}

/* Asks whom the credential stands for, and counts the request against them. */
static gboolean judge(CroftRequest *request, GError **error)
{
    CroftBusCall call = {CROFT_MANAGER_PATH, "DescribeCaller"};
    g_autoptr(GVariant) caller = croft_machined_call(request, &call, NULL, error);
    const char *owner = "", *sandbox;

    if (caller == NULL || !croft_ledger_confirm_key(request, expiry_of(caller), error))
        return FALSE;
    g_variant_lookup(caller, "owner", "&s", &owner);

    CroftShare shares[CROFT_REQUEST_SHARES] = {croft_share(&croft_share_owner, owner)};
    if (g_variant_lookup(caller, "sandbox", "&s", &sandbox))
        shares[1] = croft_share(&croft_share_sandbox, sandbox);
    else if (g_str_equal(owner, "root"))
        shares[0] = croft_share(&croft_share_root, owner);
    g_clear_pointer(&request->caller, g_variant_unref);
    request->caller = g_steal_pointer(&caller);
    return croft_ledger_charge(request, shares, error);
}

/* Takes no byte past the line's end: the rest is libsoup's. */
static gboolean read_line(int socket, char *line, gsize room)
{
    gint64 deadline = g_get_monotonic_time() + CROFT_CALLER_TICKET_SECONDS * G_TIME_SPAN_SECOND;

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

gboolean croft_caller_read_ticket(CroftRequest *request, GError **error)
{
    char line[sizeof TICKET_PREFIX + CROFT_CALLER_TICKET_MAX];
    const char *ticket = line + strlen(TICKET_PREFIX);

    if (!read_line(request->socket, line, sizeof line) || !g_str_has_prefix(line, TICKET_PREFIX) ||
        *ticket == '\0' || ticket[strspn(ticket, TICKET_CHARACTERS)] != '\0')
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("This socket is for sandboxes' links: use api.sock"));
    request->credential = g_strdup(ticket);
    return judge(request, error);
}

char *croft_caller_find_bearer(CroftRequest *request)
{
    const char *header = croft_request_header(request, "Authorization");
    const char *protocols = croft_request_header(request, "Sec-WebSocket-Protocol");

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
    if (!g_str_has_prefix(key, KEY_PREFIX) || strlen(key) > CROFT_CALLER_KEY_MAX ||
        !g_str_is_ascii(key))
        return NULL;

    const char *id = key + strlen(KEY_PREFIX), *end = strchr(id, '_');
    return end != NULL ? g_strndup(id, end - id) : NULL;
}

gboolean croft_caller_use_key(CroftRequest *request, const char *key, GError **error)
{
    if (request->door != CROFT_DOOR_EDGE)
        return TRUE;
    if (key == NULL || *key == '\0')
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("A key is required: make one with croft key create, and send it as "
                            "\"Authorization: Bearer KEY\""));

    g_autofree char *id = id_of(key);
    if (id == NULL)
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("That is not a key: one starts with croft_, and comes from croft key "
                            "create"));
    croft_ledger_propose_key(request, id);
    g_free(request->credential);
    request->credential = g_strdup(key);
    return judge(request, error);
}

gboolean croft_caller_count_stranger(CroftRequest *request, GError **error)
{
    if (request->door != CROFT_DOOR_EDGE || request->caller != NULL)
        return TRUE;

    CroftShare shares[CROFT_REQUEST_SHARES] = {
        croft_share(&croft_share_strangers, ""),
        croft_share(&croft_share_address, croft_request_address(request)),
    };
    return croft_ledger_charge(request, shares, error);
}

gboolean croft_caller_count_refused(CroftRequest *request)
{
    CroftShare shares[CROFT_REQUEST_SHARES] = {{NULL}};
    const char *owner = "";

    if (request->shares[0].kind != &croft_share_door)
        return TRUE;
    if (request->caller != NULL) {
        g_variant_lookup(request->caller, "owner", "&s", &owner);
        shares[0] = croft_share(&croft_share_refused, owner);
    } else if (request->door == CROFT_DOOR_GUEST) {
        shares[0] = croft_share(&croft_share_strangers, "");
        shares[1] = croft_share(&croft_share_address,
                                request->credential != NULL ? request->credential : "");
    } else {
        return croft_caller_count_stranger(request, NULL);
    }
    return croft_ledger_charge(request, shares, NULL);
}

gboolean croft_caller_identify(CroftRequest *request, GError **error)
{
    const CroftSite *site = request->site;

    if (request->door != CROFT_DOOR_EDGE)
        return TRUE;
    if (request->route->keyless)
        return croft_caller_count_stranger(request, error);

    g_autofree char *key =
        site->find_key != NULL ? site->find_key(request) : croft_caller_find_bearer(request);
    return croft_caller_use_key(request, key, error);
}
