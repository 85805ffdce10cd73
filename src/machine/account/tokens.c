/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/tokens.h"

#include <glib/gi18n.h>

#include "common/key.h"
#include "common/names.h"
#include "common/vardict.h"
#include "machine/account/hmac.h"
#include "machine/account/key-hosts.h"
#include "machine/account/membership.h"
#include "machine/account/replica.h"

/* With the version of their format. */
#define ACCESS "1"
#define REFRESH "1r"
#define SALT_DIGITS 16
/*
 * A client refreshes once for each of its calls that were refused together, and keeps any one of
 * the answers. So refreshes that come this soon after one count as that one.
 */
#define SAME_REFRESH (30 * G_TIME_SPAN_SECOND)

static char *sign(CroftHost *host, const CroftKeyRecord *key, const char *start, const char *client)
{
    g_autofree char *subject = g_strconcat(start, " ", client, NULL);
    g_autofree char *hmac =
        croft_hmac_make_with(key->signer != NULL ? key->signer : host->secret, "token", subject);

    return g_strconcat(start, ".", hmac, NULL);
}

static char *make_token(CroftHost *host, const CroftKeyRecord *key, const char *kind, gint64 number,
                        const char *client)
{
    g_autofree char *salt = croft_random_hex(SALT_DIGITS);
    g_autofree char *start = g_strdup_printf(CROFT_KEY_PREFIX "%s_%s.%" G_GINT64_FORMAT ".%s",
                                             key->id, kind, number, salt);

    return sign(host, key, start, client);
}

/* The token's number, or -1 if it was not made so. */
static gint64 verify(CroftHost *host, const char *token, const CroftKeyRecord *key,
                     const char *kind, const char *client)
{
    g_autofree char *prefix = g_strconcat(CROFT_KEY_PREFIX, key->id, "_", kind, ".", NULL);

    if (!g_str_has_prefix(token, prefix) || strchr(token, ' ') != NULL)
        return -1;

    g_autofree char *start = g_strndup(token, strrchr(token, '.') - token);
    g_autofree char *right = sign(host, key, start, client);
    return croft_hmac_equal(token, right) ? g_ascii_strtoll(token + strlen(prefix), NULL, 10) : -1;
}

gboolean croft_token_check_access(CroftHost *host, const char *token, const CroftKeyRecord *key,
                                  gint64 *expires_at)
{
    gint64 seconds = verify(host, token, key, ACCESS, "");

    *expires_at = MAX(seconds, 0) * G_USEC_PER_SEC;
    return seconds >= 0;
}

GVariant *croft_tokens_issue(CroftHost *host, const CroftKeyRecord *key, const char *client,
                             GTimeSpan life)
{
    GVariantBuilder tokens = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    gint64 own_end = life != 0 ? g_get_real_time() + life : 0;
    gboolean key_ends_first = key->expires_at != 0 && (own_end == 0 || key->expires_at < own_end);
    g_autofree char *access = make_token(host, key, ACCESS, own_end / G_USEC_PER_SEC, "");
    g_autofree char *refresh = make_token(host, key, REFRESH, key->refreshes, client);

    croft_vardict_add_text(&tokens, "accessToken", access);
    croft_vardict_add_text(&tokens, "refreshToken", refresh);
    croft_vardict_add_text(&tokens, "scope", key->scopes);
    croft_vardict_add_time_unless_0(&tokens, "expiresAt",
                                    key_ends_first ? key->expires_at : own_end);
    return g_variant_builder_end(&tokens);
}

typedef struct {
    const char *key_id;
    gint64 count; /* that the token bears */
    CroftKeyRecord *key;
    gboolean has_leaked;
} Refresh;

static gboolean rotate(CroftChange *change, gpointer data, GError **error)
{
    Refresh *refresh = data;

    g_free(refresh->key);

    CroftKeyRecord *key = refresh->key =
        croft_records_get_key(change->host, refresh->key_id, error);
    gint64 now = g_get_real_time();

    if (key == NULL)
        return FALSE;
    if (key->expires_at != 0 && key->expires_at <= now)
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("The time that the user allowed has ended: authorize again"));
    if (!croft_key_check_membership(key, error))
        return FALSE;

    gboolean is_same = ABS(now - key->refreshed_at) <= SAME_REFRESH;
    refresh->has_leaked = refresh->count < key->refreshes - (is_same ? 1 : 0);
    if (refresh->has_leaked || (is_same && refresh->count <= key->refreshes))
        return TRUE;
    /* The token is ahead of the records if those came from a backup. */
    key->refreshes = refresh->count + 1;

    g_autofree char *path = croft_records_get_key_path(change->host, key->id, error);
    if (path == NULL)
        return FALSE;
    croft_change_note(change, CROFT_SHARED_KEY, path);
    return croft_records_note_refresh(change->host, key->id, key->refreshes, error);
}

/* Either the client or a thief has the newer token, and nothing tells which. */
static void revoke_leaked(CroftHost *host, const char *key_id, GError **error)
{
    if (!croft_key_delete(host, key_id, error))
        return;
    g_message("Key %s was revoked, because a refresh token for it was used again", key_id);
    croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
               _("The refresh token has been used before, so its key is revoked: authorize again"));
}

GVariant *croft_tokens_refresh(CroftHost *host, const char *token, const char *client,
                               GTimeSpan life, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(token, "_", 3);
    const char *key_id = g_strv_length(parts) == 3 ? parts[1] : "";
    g_autoptr(GError) cause = NULL;
    /* A host whose copy is behind must not call a token unknown: the client would drop it. */
    g_autofree CroftKeyRecord *signed_for =
        croft_replica_catch_up(host, &cause) ? croft_records_get_key(host, key_id, &cause) : NULL;
    Refresh refresh = {key_id,
                       signed_for != NULL ? verify(host, token, signed_for, REFRESH, client) : -1};
    gboolean rotated = refresh.count >= 0 &&
                       croft_replica_change(host, signed_for->owner, rotate, &refresh, &cause);
    g_autofree CroftKeyRecord *key = refresh.key;

    if (rotated && !refresh.has_leaked)
        return croft_tokens_issue(host, key, client, life);
    if (rotated)
        revoke_leaked(host, key_id, error);
    else if (cause != NULL && cause->code != CROFT_ERROR_NOT_FOUND)
        g_propagate_error(error, g_steal_pointer(&cause));
    else
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                   _("The refresh token is not for this client_id, or its key has been revoked: "
                     "authorize again"));
    return NULL;
}
