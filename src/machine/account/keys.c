/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/keys.h"

#include <glib/gi18n.h>

#include "common/notice.h"
#include "machine/account/history.h"
#include "machine/account/hmac.h"
#include "machine/account/membership.h"
#include "machine/account/reach.h"
#include "machine/account/ssh-key.h"
#include "machine/base/signals.h"
#include "machine/base/vardict.h"

#define PREFIX "croft"
#define SECRET_DIGITS 48
#define KEY_PARTS_MAX 4
/* So that a request does not cost a write. */
#define LAST_USE_PRECISION G_TIME_SPAN_MINUTE
#define EXPIRY_CHECK_MS 500

/* The kind of the pair that a key has if it reaches all sandboxes at /mcp. */
#define ALL_SANDBOXES "all-sandboxes"
#define SELECT_KEYS                                                                                \
    "SELECT k.*, o.name AS owner_name, o.uid, o.uid IS 0 AS of_root, EXISTS (SELECT 1 FROM pairs"  \
    " WHERE subject = k.id AND kind = '" ALL_SANDBOXES "') AS all_sandboxes"                       \
    " FROM keys k JOIN owners o ON o.id = k.owner "
/* The key ?1 and those that were made with it. */
#define FAMILY                                                                                     \
    "WITH RECURSIVE family (id) AS (SELECT ?1 UNION"                                               \
    " SELECT k.id FROM keys k JOIN family f ON k.parent = f.id) SELECT id FROM family"
/* Those that a caller may see: ?1 is its key, ?2 its owner, ?3 whether it is whole, ?4 its tie. */
#define VISIBLE                                                                                    \
    "k.owner = ?2 AND (?3 OR k.id IN (" FAMILY ")) AND ?4 IN ('', coalesce(k.sandbox, ''))"

static char *hash(const char *key)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
}

static GVariant *read_row(CroftHost *host, const char *id, GError **error)
{
    return croft_database_get(host->records, error, SELECT_KEYS "WHERE k.id = ?", "s", id);
}

static gboolean has_expired(GVariant *row)
{
    gint64 expires_at = croft_row_number(row, "expires_at");

    return expires_at != 0 && expires_at <= g_get_real_time();
}

static char *make_derived(CroftHost *host, const char *id, const char *sandbox)
{
    g_autofree char *subject = g_strconcat(id, "_", sandbox, NULL);
    g_autofree char *proof = croft_hmac_make(host, "key", subject);

    return g_strconcat(PREFIX "_", subject, "_", proof, NULL);
}

static gboolean is_genuine(CroftHost *host, const char *key, GVariant *row, const char *derived_for)
{
    if (derived_for != NULL) {
        g_autofree char *right = make_derived(host, croft_row_text(row, "id"), derived_for);
        return croft_hmac_equal(key, right);
    }

    g_autofree char *hashed = hash(key);
    return croft_hmac_equal(hashed, croft_row_text(row, "hash"));
}

static gboolean read_rights(GVariant *row, const char *derived_for, CroftRights *rights,
                            GError **error)
{
    g_auto(GStrv) scopes = g_strsplit(croft_row_text(row, "scopes"), " ", -1);
    const char *sandbox = derived_for != NULL ? derived_for : croft_row_text(row, "sandbox");

    *rights = (CroftRights){
        .owner = {croft_row_number(row, "owner")},
        .owner_is_root = croft_row_number(row, "of_root") != 0,
        .isolated = croft_row_number(row, "isolated") != 0,
        .only_mcp = croft_row_text(row, "audience") != NULL,
        .all_sandboxes = croft_row_number(row, "all_sandboxes") != 0,
        .is_derived = derived_for != NULL,
        .expires_at = croft_row_number(row, "expires_at"),
    };
    g_strlcpy(rights->key, croft_row_text(row, "id"), sizeof rights->key);
    if (sandbox != NULL)
        g_strlcpy(rights->owner.sandbox, sandbox, sizeof rights->owner.sandbox);
    if (!croft_scopes_parse((const char *const *)scopes, &rights->scopes, error))
        return FALSE;
    if (rights->is_derived)
        rights->scopes &= CROFT_SCOPE_READ | CROFT_SCOPE_EXEC;
    return TRUE;
}

/* A user whose id is not known yet, after a move to another system, goes by the recorded name. */
static gboolean is_member(GVariant *owner)
{
    gint64 uid = croft_row_number(owner, "uid");
    g_autofree char *name = uid > 0 ? croft_user_get_name(uid) : NULL;

    return uid != 0 &&
           croft_user_is_member(name != NULL ? name : croft_row_text(owner, "owner_name"));
}

static gboolean note_membership(CroftHost *host, gint64 owner, GError **error)
{
    g_autoptr(GVariant) row =
        croft_database_get(host->records, error,
                           "SELECT uid, name AS owner_name FROM owners WHERE id = ?", "x", owner);

    return row != NULL && croft_database_write(
                              host->records, CROFT_COMMIT_LAZY, error,
                              "UPDATE keys SET of_member = ? WHERE owner = ? AND of_member IS NULL",
                              "ix", is_member(row), owner);
}

gboolean croft_keys_note_members(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT DISTINCT owner FROM keys WHERE of_member IS NULL", "");

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        if (!note_membership(host, croft_row_number(rows->pdata[i], "owner"), error))
            return FALSE;
    }
    return rows != NULL;
}

static void note_use(CroftHost *host, GVariant *row)
{
    gint64 now = g_get_real_time();
    g_autoptr(GError) error = NULL;

    if (now - croft_row_number(row, "last_used") >= LAST_USE_PRECISION &&
        !croft_database_write(host->records, CROFT_COMMIT_LAZY, &error,
                              "UPDATE keys SET last_used = ? WHERE id = ?", "xs", now,
                              croft_row_text(row, "id")))
        g_debug("The use of a key was not noted: %s", error->message);
}

gboolean croft_key_authenticate(CroftHost *host, const char *key, const char *audience,
                                CroftRights *rights, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(key, "_", KEY_PARTS_MAX);
    guint count = g_strv_length(parts);
    const char *derived_for = count == KEY_PARTS_MAX ? parts[2] : NULL;
    g_autoptr(GError) failure = NULL;
    g_autoptr(GVariant) row = count > 2 ? read_row(host, parts[1], &failure) : NULL;

    if (failure != NULL && failure->code != CROFT_ERROR_NOT_FOUND) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (row == NULL || !is_genuine(host, key, row, derived_for))
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("This key is not known here, or has been revoked: \"croft key create\" "
                            "makes a new one"));
    if (has_expired(row))
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("This key has expired: \"croft key create\" makes a new one"));
    if (croft_row_number(row, "of_member") && !is_member(row))
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("This key's owner is no longer in the group croft"));
    if (!read_rights(row, derived_for, rights, error))
        return FALSE;
    if (rights->only_mcp && g_strcmp0(audience, CROFT_AUDIENCE_MCP) != 0)
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED, _("This key is good only at /mcp"));
    if (g_strcmp0(audience, CROFT_AUDIENCE_MCP) == 0 && !rights->all_sandboxes)
        croft_reach_limit(rights);
    note_use(host, row);
    return TRUE;
}

static GVariant *describe(GVariant *row, const char *key)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_auto(GStrv) scopes = g_strsplit(croft_row_text(row, "scopes"), " ", -1);

    croft_vardict_add_text(&fields, "id", croft_row_text(row, "id"));
    croft_vardict_add_text(&fields, "key", key);
    croft_vardict_add_text(&fields, "name", croft_row_text(row, "name"));
    croft_vardict_add_text(&fields, "owner", croft_row_text(row, "owner_name"));
    g_variant_builder_add_parsed(&fields, "{'scopes', <%^as>}", scopes);
    croft_vardict_add_flag(&fields, "isolated", croft_row_number(row, "isolated") != 0);
    croft_vardict_add_flag(&fields, "allSandboxes", croft_row_number(row, "all_sandboxes") != 0);
    croft_vardict_add_flag(&fields, "expired", has_expired(row));
    croft_vardict_add_text(&fields, "sandbox", croft_row_text(row, "sandbox"));
    croft_vardict_add_text(&fields, "parent", croft_row_text(row, "parent"));
    croft_vardict_add_text(&fields, "sshKey", croft_row_text(row, "ssh_key"));
    croft_vardict_add_text(&fields, "audience", croft_row_text(row, "audience"));
    croft_vardict_add_time_unless_0(&fields, "createdAt", croft_row_number(row, "created_at"));
    croft_vardict_add_time_unless_0(&fields, "expiresAt", croft_row_number(row, "expires_at"));
    croft_vardict_add_time_unless_0(&fields, "lastUsedAt", croft_row_number(row, "last_used"));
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
        g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(host, &own, spec->sandbox, error);
        if (sandbox == NULL)
            return FALSE;
        g_strlcpy(rights->owner.sandbox, sandbox->id, sizeof rights->owner.sandbox);
    }
    if (spec->ssh_key != NULL && (rights->owner.sandbox[0] == '\0' || spec->scopes & ~for_ssh))
        return croft_fail(
            error, CROFT_ERROR_INVALID_REQUEST,
            _("A key with \"sshKey\" needs a \"sandbox\", and has only the scope ssh"));
    if (spec->audience != NULL && !g_str_equal(spec->audience, CROFT_AUDIENCE_MCP))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"audience\" can only be mcp"));
    if (spec->all_sandboxes && rights->owner.sandbox[0] != '\0')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A key that is tied to one sandbox cannot have \"allSandboxes\""));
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

typedef struct {
    CroftHost *host;
    const CroftRights *rights; /* whose key is the parent */
    const char *id;
    const char *key;
    const char *name;
    const char *ssh_key;
} Addition;

/* Also removes the pairs of keys that have gone. */
static gboolean allow_all_sandboxes(CroftDatabase *records, const char *id, GError **error)
{
    return croft_database_write(
               records, CROFT_COMMIT_DURABLE, error,
               "DELETE FROM pairs WHERE kind = ? AND subject NOT IN (SELECT id FROM keys)", "s",
               ALL_SANDBOXES) &&
           croft_database_write(records, CROFT_COMMIT_DURABLE, error,
                                "INSERT INTO pairs VALUES (?, ?, '', '')", "ss", id, ALL_SANDBOXES);
}

static gboolean insert(gpointer data, GError **error)
{
    const Addition *work = data;
    const CroftRights *rights = work->rights;
    CroftDatabase *records = work->host->records;
    g_auto(GStrv) names = croft_scopes_list(rights->scopes);
    g_autofree char *scopes = g_strjoinv(" ", names), *hashed = hash(work->key);
    g_autoptr(GVariant) so_far = NULL;
    gint64 now = g_get_real_time();

    if (!croft_database_write(records, CROFT_COMMIT_DURABLE, error,
                              "DELETE FROM keys WHERE expires_at < ?", "x",
                              now - CROFT_KEY_LISTED_AFTER_EXPIRY) ||
        (so_far = croft_database_get(records, error,
                                     "SELECT (SELECT count(*) FROM keys WHERE owner = ?"
                                     "  AND coalesce(expires_at > ?, 1)) AS count,"
                                     " (SELECT generation FROM keys WHERE id = ?) AS generation",
                                     "xxs", rights->owner.id, now, rights->key)) == NULL)
        return FALSE;
    if (croft_row_number(so_far, "count") >= CROFT_KEYS_MAX)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("You have %d keys, which is the most: revoke some"), CROFT_KEYS_MAX);
    if (croft_row_number(so_far, "generation") >= CROFT_KEY_GENERATIONS_MAX)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("Keys make keys only %d deep: use one nearer the first"),
                          CROFT_KEY_GENERATIONS_MAX);
    return croft_database_write(
               records, CROFT_COMMIT_DURABLE, error,
               "INSERT INTO keys (id, owner, hash, name, scopes, isolated, sandbox, ssh_key, "
               "audience,"
               " parent, generation, created_at, expires_at)"
               " VALUES (?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, nullif(?, ''), ?, ?, nullif(?, 0))",
               "sxsssissssxxx", work->id, rights->owner.id, hashed, work->name, scopes,
               rights->isolated, rights->owner.sandbox, work->ssh_key,
               rights->only_mcp ? CROFT_AUDIENCE_MCP : NULL, rights->key,
               croft_row_number(so_far, "generation") + 1, now, rights->expires_at) &&
           (!rights->all_sandboxes || allow_all_sandboxes(records, work->id, error));
}

GVariant *croft_key_create(CroftHost *host, const CroftRights *maker, const CroftKeySpec *spec,
                           GError **error)
{
    CroftRights rights = *maker;
    g_autofree char *id = croft_id_new(), *secret = croft_random_hex(SECRET_DIGITS);
    g_autofree char *key = g_strconcat(PREFIX "_", id, "_", secret, NULL), *ssh_key = NULL;
    Addition work = {host, &rights, id, key, spec->name != NULL ? spec->name : ""};
    g_autoptr(GVariant) row = NULL;

    if (!check_name(work.name, error) || !narrow(host, spec, &rights, error) ||
        (spec->ssh_key != NULL &&
         (work.ssh_key = ssh_key = croft_ssh_key_clean(spec->ssh_key, error)) == NULL) ||
        !croft_database_transact(host->records, CROFT_COMMIT_DURABLE, insert, &work, error) ||
        !note_membership(host, rights.owner.id, error) || (row = read_row(host, id, error)) == NULL)
        return NULL;
    croft_notice(CROFT_NOTICE_KEY_MADE, "Key %s was made for %s", id,
                 croft_row_text(row, "owner_name"));
    if (rights.owner.sandbox[0] != '\0')
        croft_history_add(host, rights.owner.sandbox, "key", id);
    return describe(row, key);
}

char *croft_key_derive(CroftHost *host, const CroftRights *rights, const char *sandbox,
                       GError **error)
{
    if (rights->key[0] != '\0')
        return make_derived(host, rights->key, sandbox);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("A key can be derived only from a key: \"croft key create --sandbox\" makes one"));
    return NULL;
}

GVariant *croft_keys_list(CroftHost *host, const CroftRights *rights, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error,
        SELECT_KEYS "WHERE " VISIBLE " AND coalesce(expires_at >= ?5, 1) ORDER BY k.rowid", "sxisx",
        rights->key, rights->owner.id, croft_rights_are_unrestricted(rights), rights->owner.sandbox,
        g_get_real_time() - CROFT_KEY_LISTED_AFTER_EXPIRY);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (rows == NULL)
        return NULL;
    for (guint i = 0; i < rows->len; i++)
        g_variant_builder_add_value(&list, describe(rows->pdata[i], NULL));
    return g_variant_builder_end(&list);
}

gboolean croft_key_revoke(CroftHost *host, const CroftRights *rights, const char *id,
                          GError **error)
{
    g_autoptr(GPtrArray) found = croft_database_query(
        host->records, error, "SELECT id FROM keys k WHERE id = ?5 AND (?6 OR (" VISIBLE "))",
        "sxissi", rights->key, rights->owner.id, croft_rights_are_unrestricted(rights),
        rights->owner.sandbox, id, rights->owner.is_root);

    if (found == NULL)
        return FALSE;
    /* What was given may be a key itself, and so is not repeated. */
    if (found->len == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("There is no key with that id: \"croft key list\" shows yours"));
    if (!croft_revoke(host, FAMILY, "DELETE FROM keys WHERE id = ?", id, error))
        return FALSE;
    g_message("Key %s was revoked", id);
    return TRUE;
}

char *croft_key_choose_ssh_key(CroftHost *host, const CroftRights *rights, const char *offered,
                               GError **error)
{
    g_autoptr(GVariant) row = NULL;

    if (rights->key[0] != '\0' && (row = read_row(host, rights->key, error)) == NULL)
        return NULL;
    if (row != NULL && croft_row_text(row, "ssh_key") != NULL)
        return g_strdup(croft_row_text(row, "ssh_key"));
    if (offered != NULL)
        return croft_ssh_key_clean(offered, error);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" is required"), "publicKey");
    return NULL;
}

typedef struct {
    CroftHost *host;
    gint64 announced_until;
} Watch;

static gboolean announce_expired(gpointer data)
{
    Watch *watch = data;
    gint64 now = g_get_real_time();
    g_autoptr(GPtrArray) rows = croft_database_query(
        watch->host->records, NULL, "SELECT id FROM keys WHERE expires_at > ? AND expires_at <= ?",
        "xx", watch->announced_until, now);

    if (rows != NULL) {
        croft_revoked_announce(watch->host, rows);
        watch->announced_until = now;
    }
    return G_SOURCE_CONTINUE;
}

guint croft_keys_watch(CroftHost *host)
{
    Watch watch = {host, g_get_real_time()};

    return g_timeout_add_full(G_PRIORITY_DEFAULT, EXPIRY_CHECK_MS, announce_expired,
                              g_memdup2(&watch, sizeof watch), g_free);
}
