/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/keys.h"

#include <glib/gi18n.h>

#include "common/key.h"
#include "common/notice.h"
#include "common/vardict.h"
#include "machine/account/contact.h"
#include "machine/account/hmac.h"
#include "machine/account/key-hosts.h"
#include "machine/account/membership.h"
#include "machine/account/reach.h"
#include "machine/account/replica.h"
#include "machine/account/ssh-key.h"
#include "machine/account/tokens.h"
#include "machine/base/signals.h"
#include "machine/cluster/cluster.h"
#include "machine/records/keys.h"

#define SECRET_DIGITS 48
#define SIGNER_DIGITS 64
#define PRUNED_AT_ONCE 32
#define KEY_PARTS_MAX 4
/* So that a request does not cost a write. */
#define LAST_USE_PRECISION G_TIME_SPAN_MINUTE
#define EXPIRY_CHECK_MS 500
/* Longer than any one call of an MCP tool. */
#define TOKEN_OVERRUN (2 * G_TIME_SPAN_HOUR)

static char *hash(const char *key)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
}

static gboolean has_expired(const CroftKeyRecord *record)
{
    gint64 expires_at = record->expires_at;

    return expires_at != 0 && expires_at <= g_get_real_time();
}

char *croft_key_make_derived(CroftHost *host, const char *signer, const char *id,
                             const char *sandbox)
{
    g_autofree char *subject = g_strconcat(id, "_", sandbox, NULL);
    g_autofree char *hmac =
        croft_hmac_make_with(signer != NULL ? signer : host->secret, "key", subject);

    return g_strconcat(CROFT_KEY_PREFIX, subject, "_", hmac, NULL);
}

static gboolean is_genuine(CroftHost *host, const char *key, const CroftKeyRecord *record,
                           const char *derived_for, gint64 *token_expires_at)
{
    if (derived_for != NULL) {
        g_autofree char *right =
            croft_key_make_derived(host, record->signer, record->id, derived_for);
        return croft_hmac_equal(key, right);
    }
    if (strchr(key, '.') != NULL)
        return croft_token_check_access(host, key, record, token_expires_at);

    g_autofree char *hashed = hash(key);
    return croft_hmac_equal(hashed, record->hash);
}

static gboolean read_rights(const CroftKeyRecord *record, const char *derived_for,
                            CroftRights *rights, GError **error)
{
    g_auto(GStrv) scopes = g_strsplit(record->scopes, " ", -1);
    const char *sandbox = derived_for != NULL ? derived_for : record->sandbox;

    *rights = (CroftRights){
        .owner = {record->owner},
        .owner_is_root = record->of_root,
        .isolated = record->isolated,
        .only_mcp = record->audience != NULL,
        .all_sandboxes = record->all_sandboxes,
        .is_derived = derived_for != NULL,
        .expires_at = record->expires_at,
    };
    g_strlcpy(rights->key, record->id, sizeof rights->key);
    if (sandbox != NULL)
        g_strlcpy(rights->owner.sandbox, sandbox, sizeof rights->owner.sandbox);
    if (!croft_scopes_parse((const char *const *)scopes, &rights->scopes, error))
        return FALSE;
    if (rights->is_derived)
        rights->scopes &= CROFT_SCOPE_READ | CROFT_SCOPE_EXEC;
    return TRUE;
}

gboolean croft_keys_note_members(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) records = croft_records_list_unchecked_keys(host, error);

    for (guint i = 0; records != NULL && i < records->len; i++) {
        const CroftKeyRecord *record = records->pdata[i];

        if (!croft_records_set_membership(
                host, record->owner, croft_user_is_member(record->uid, record->owner_name), error))
            return FALSE;
    }
    return records != NULL;
}

static void note_use(CroftHost *host, const CroftKeyRecord *record)
{
    g_autoptr(GError) error = NULL;

    if (g_get_real_time() - record->last_used >= LAST_USE_PRECISION &&
        !croft_records_touch_key(host, record->id, &error))
        g_debug("The use of a key was not noted: %s", error->message);
}

static gboolean check_token(gint64 expires_at, GTimeSpan overrun, GError **error)
{
    return expires_at == 0 || g_get_real_time() - overrun < expires_at ||
           croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                      _("This access token has expired: use the refresh token"));
}

gboolean croft_key_check_token(const CroftRights *rights, GError **error)
{
    return check_token(rights->token_expires_at, 0, error);
}

gboolean croft_key_authenticate(CroftHost *host, const char *key, const char *audience,
                                CroftRights *rights, GError **error)
{
    if (!croft_contact_check(error))
        return FALSE;

    g_auto(GStrv) parts = g_strsplit(key, "_", KEY_PARTS_MAX);
    guint count = g_strv_length(parts);
    const char *derived_for = count == KEY_PARTS_MAX ? parts[2] : NULL;
    gint64 token_expires_at = 0;
    g_autoptr(GError) failure = NULL;
    g_autofree CroftKeyRecord *record =
        count > 2 ? croft_records_get_key(host, parts[1], &failure) : NULL;

    if (failure != NULL && failure->code != CROFT_ERROR_NOT_FOUND) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (record == NULL || !is_genuine(host, key, record, derived_for, &token_expires_at))
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("This key is not known here, or has been revoked: \"croft key create\" "
                            "makes a new one"));
    if (has_expired(record))
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("This key has expired: \"croft key create\" makes a new one"));
    if (!croft_key_check_membership(record, error) ||
        !check_token(token_expires_at, TOKEN_OVERRUN, error) ||
        !read_rights(record, derived_for, rights, error))
        return FALSE;
    rights->token_expires_at = token_expires_at;
    if (rights->only_mcp && g_strcmp0(audience, CROFT_AUDIENCE_MCP) != 0)
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED, _("This key is good only at /mcp"));
    if (g_strcmp0(audience, CROFT_AUDIENCE_MCP) == 0 && !rights->all_sandboxes)
        croft_reach_limit(rights);
    note_use(host, record);
    return TRUE;
}

static GVariant *describe(const CroftKeyRecord *record, const char *key)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_auto(GStrv) scopes = g_strsplit(record->scopes, " ", -1);
    g_autofree char *e2b_key = key != NULL ? croft_key_to_e2b(key) : NULL;

    croft_vardict_add_text(&fields, "id", record->id);
    croft_vardict_add_text(&fields, "key", key);
    croft_vardict_add_text(&fields, "e2bKey", e2b_key);
    croft_vardict_add_text(&fields, "name", record->name);
    croft_vardict_add_text(&fields, "owner", record->owner_name);
    g_variant_builder_add_parsed(&fields, "{'scopes', <%^as>}", scopes);
    croft_vardict_add_flag(&fields, "isolated", record->isolated);
    croft_vardict_add_flag(&fields, "allSandboxes", record->all_sandboxes);
    croft_vardict_add_flag(&fields, "expired", has_expired(record));
    croft_vardict_add_text(&fields, "sandbox", record->sandbox);
    croft_vardict_add_text(&fields, "parent", record->parent);
    croft_vardict_add_text(&fields, "sshKey", record->ssh_key);
    croft_vardict_add_text(&fields, "audience", record->audience);
    croft_vardict_add_time_unless_0(&fields, "createdAt", record->created_at);
    croft_vardict_add_time_unless_0(&fields, "expiresAt", record->expires_at);
    croft_vardict_add_time_unless_0(&fields, "lastUsedAt", record->last_used);
    return g_variant_builder_end(&fields);
}

static gboolean check_name(const char *name, GError **error)
{
    gboolean plain = g_utf8_strlen(name, -1) <= CROFT_KEY_NAME_MAX;

    for (const char *p = name; plain && *p != '\0'; p = g_utf8_next_char(p))
        plain = !g_unichar_iscntrl(g_utf8_get_char(p));
    return plain ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A key's name is one line of up to %d characters"), CROFT_KEY_NAME_MAX);
}

static gboolean fail_wider(const char *option, GError **error)
{
    return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                      _("A key cannot make a wider one: leave \"%s\" out, or ask for less"),
                      option);
}

/* Makes @rights, which start as the maker's, those that @spec asks for. */
static gboolean narrow(CroftHost *host, const CroftKeySpec *spec, CroftRights *rights,
                       GError **error)
{
    guint for_ssh = CROFT_SCOPE_READ | CROFT_SCOPE_SSH;
    guint scopes = spec->ssh_key != NULL ? for_ssh : spec->scopes;
    gint64 expires_at = spec->life != 0 ? g_get_real_time() + spec->life : rights->expires_at;

    if (spec->sandbox != NULL) {
        CroftOwner own = rights->owner;

        own.is_root = FALSE;
        g_autofree char *sandbox = croft_key_find_sandbox(host, &own, spec->sandbox, error);
        if (sandbox == NULL)
            return FALSE;
        g_strlcpy(rights->owner.sandbox, sandbox, sizeof rights->owner.sandbox);
    }
    if (spec->ssh_key != NULL && (rights->owner.sandbox[0] == '\0' || spec->scopes & ~for_ssh))
        return croft_fail(
            error, CROFT_ERROR_INVALID_REQUEST,
            _("A key with \"sshKey\" needs a \"sandbox\", and has only the scope ssh"));
    if (spec->audience != NULL && !g_str_equal(spec->audience, CROFT_AUDIENCE_MCP))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"audience\" can only be mcp"));
    if (spec->all_sandboxes && rights->owner.sandbox[0] != '\0')
        return croft_fail(
            error, CROFT_ERROR_INVALID_REQUEST,
            _("A key that is restricted to one sandbox cannot have \"allSandboxes\""));
    if (scopes & ~rights->scopes)
        return fail_wider("scopes", error);
    if (rights->expires_at != 0 && expires_at > rights->expires_at)
        return fail_wider("expiresInSeconds", error);

    if (scopes != 0)
        rights->scopes = scopes;
    rights->expires_at = expires_at;
    rights->isolated |= spec->isolated;
    rights->only_mcp |= spec->audience != NULL;
    rights->all_sandboxes = spec->all_sandboxes;
    return TRUE;
}

static gboolean note_key(CroftChange *change, const char *id, GError **error)
{
    g_autofree char *path = croft_records_get_key_path(change->host, id, error);

    if (path != NULL)
        croft_change_note(change, CROFT_SHARED_KEY, path);
    return path != NULL;
}

/* A cluster's keys go a few at a time, and by a change of their own owner's. */
static gboolean prune(CroftChange *change, gint64 expired_before, GError **error)
{
    g_auto(GStrv) ids =
        croft_records_list_stale_keys(change->host, change->owner, expired_before,
                                      change->rows != NULL ? PRUNED_AT_ONCE : 0, error);

    for (char **id = ids; id != NULL && *id != NULL; id++) {
        if (!note_key(change, *id, error))
            return FALSE;
    }
    return ids != NULL && croft_records_prune_keys(change->host, expired_before, error);
}

static gboolean insert(CroftChange *change, gpointer data, GError **error)
{
    CroftHost *host = change->host;
    CroftKeyRecord record = *(const CroftKeyRecord *)data;
    g_autofree CroftKeyRecord *parent = NULL;
    gint64 count;

    if (!prune(change, record.created_at - CROFT_KEY_LISTED_AFTER_EXPIRY, error) ||
        (count = croft_records_count_live_keys(host, record.owner, error)) < 0 ||
        (record.parent[0] != '\0' &&
         (parent = croft_records_get_key(host, record.parent, error)) == NULL))
        return FALSE;
    if (count >= CROFT_KEYS_MAX)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("You have %d keys, which is the most: revoke some"), CROFT_KEYS_MAX);
    record.generation = parent != NULL ? parent->generation + 1 : 1;
    if (record.generation > CROFT_KEY_GENERATIONS_MAX)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("Keys make keys only %d deep: use one nearer the first"),
                          CROFT_KEY_GENERATIONS_MAX);
    /* Its owner may have no account on this host. */
    if (parent != NULL && parent->of_member) {
        record.of_member = TRUE;
        record.voucher = parent->voucher;
    }
    return croft_records_add_key(host, &record, error) && note_key(change, record.id, error);
}

/* The key in @rights becomes the parent. */
static gboolean add(CroftHost *host, const CroftRights *rights, const char *id, const char *key,
                    const char *name, const char *ssh_key, GError **error)
{
    g_autofree CroftOwnerRecord *owner = croft_records_get_owner(host, rights->owner.id, error);

    if (owner == NULL)
        return FALSE;

    g_auto(GStrv) names = croft_scopes_list(rights->scopes);
    g_autofree char *scopes = g_strjoinv(" ", names), *hashed = hash(key);
    g_autofree char *signer =
        croft_cluster_is_member(host) ? croft_random_hex(SIGNER_DIGITS) : NULL;
    CroftKeyRecord record = {
        .id = id,
        .owner = owner->id,
        .hash = hashed,
        .name = name,
        .scopes = scopes,
        .isolated = rights->isolated,
        .sandbox = rights->owner.sandbox,
        .ssh_key = ssh_key,
        .audience = rights->only_mcp ? CROFT_AUDIENCE_MCP : NULL,
        .all_sandboxes = rights->all_sandboxes,
        .parent = rights->key,
        .of_member = croft_user_is_member(owner->uid, owner->name),
        .signer = signer,
        .created_at = g_get_real_time(),
        .expires_at = rights->expires_at,
    };
    return croft_replica_change(host, owner->id, insert, &record, error);
}

GVariant *croft_key_create(CroftHost *host, const CroftRights *maker, const CroftKeySpec *spec,
                           GError **error)
{
    CroftRights rights = *maker;
    g_autofree char *id = croft_id_new(), *secret = croft_random_hex(SECRET_DIGITS);
    g_autofree char *key = g_strconcat(CROFT_KEY_PREFIX, id, "_", secret, NULL), *ssh_key = NULL;
    const char *name = spec->name != NULL ? spec->name : "";
    g_autofree CroftKeyRecord *record = NULL;

    if (!check_name(name, error) || !narrow(host, spec, &rights, error) ||
        (spec->ssh_key != NULL && (ssh_key = croft_ssh_key_clean(spec->ssh_key, error)) == NULL) ||
        !add(host, &rights, id, key, name, ssh_key, error) ||
        (record = croft_records_get_key(host, id, error)) == NULL)
        return NULL;
    croft_notice(CROFT_NOTICE_KEY_MADE, "Key %s was made for %s", id, record->owner_name);
    if (rights.owner.sandbox[0] != '\0')
        croft_key_note_made(host, rights.owner.sandbox, id);
    return describe(record, key);
}

char *croft_key_derive(CroftHost *host, const CroftRights *rights, const char *sandbox,
                       GError **error)
{
    if (rights->key[0] == '\0') {
        croft_fail(
            error, CROFT_ERROR_INVALID_REQUEST,
            _("A key can be derived only from a key: \"croft key create --sandbox\" makes one"));
        return NULL;
    }

    g_autofree CroftKeyRecord *record = croft_records_get_key(host, rights->key, error);
    return record != NULL ? croft_key_make_derived(host, record->signer, record->id, sandbox)
                          : NULL;
}

static CroftKeyViewer viewer_of(const CroftRights *rights)
{
    return (CroftKeyViewer){&rights->owner, rights->key, croft_rights_are_unrestricted(rights)};
}

GVariant *croft_keys_list(CroftHost *host, const CroftRights *rights, GError **error)
{
    CroftKeyViewer viewer = viewer_of(rights);

    croft_keys_gather_uses(host, rights->owner.id);

    g_autoptr(GPtrArray) records = croft_records_list_keys(
        host, &viewer, g_get_real_time() - CROFT_KEY_LISTED_AFTER_EXPIRY, error);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (records == NULL)
        return NULL;
    for (guint i = 0; i < records->len; i++)
        g_variant_builder_add_value(&list, describe(records->pdata[i], NULL));
    return g_variant_builder_end(&list);
}

gboolean croft_key_revoke(CroftHost *host, const CroftRights *rights, const char *id,
                          GError **error)
{
    CroftKeyViewer viewer = viewer_of(rights);
    gint64 found = croft_replica_catch_up(host, error)
                       ? croft_records_count_visible_key(host, &viewer, id, error)
                       : -1;

    if (found < 0)
        return FALSE;
    /* The message does not quote @id, which may be a whole key given by mistake. */
    if (found == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("There is no key with that id: \"croft key list\" shows yours"));
    if (!croft_key_delete(host, id, error))
        return FALSE;
    g_message("Key %s was revoked", id);
    return TRUE;
}

char *croft_key_choose_ssh_key(CroftHost *host, const CroftRights *rights, const char *offered,
                               GError **error)
{
    g_autofree CroftKeyRecord *record = NULL;

    if (rights->key[0] != '\0' &&
        (record = croft_records_get_key(host, rights->key, error)) == NULL)
        return NULL;
    if (record != NULL && record->ssh_key != NULL)
        return g_strdup(record->ssh_key);
    if (offered != NULL)
        return croft_ssh_key_clean(offered, error);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" is required"), "publicKey");
    return NULL;
}

typedef struct {
    CroftHost *host;
    gint64 announced_until;
    gboolean has_cut_all;
} Watch;

static void cut_all_if_lost(Watch *watch)
{
    if (!croft_contact_is_lost()) {
        watch->has_cut_all = FALSE;
        return;
    }

    g_auto(GStrv) ids = watch->has_cut_all ? NULL : croft_records_list_key_ids(watch->host, NULL);
    if (ids == NULL)
        return;
    g_message("This host is out of touch with its cluster, and takes no keys until that ends");
    croft_signal_revoked(watch->host, ids);
    watch->has_cut_all = TRUE;
}

static gboolean announce_expired(gpointer data)
{
    Watch *watch = data;
    gint64 now = g_get_real_time();
    g_auto(GStrv) ids =
        croft_records_list_expired_keys(watch->host, watch->announced_until, now, NULL);

    if (ids != NULL) {
        croft_signal_revoked(watch->host, ids);
        watch->announced_until = now;
    }
    cut_all_if_lost(watch);
    return G_SOURCE_CONTINUE;
}

guint croft_keys_watch(CroftHost *host)
{
    Watch watch = {host, g_get_real_time()};

    return g_timeout_add_full(G_PRIORITY_DEFAULT, EXPIRY_CHECK_MS, announce_expired,
                              g_memdup2(&watch, sizeof watch), g_free);
}
