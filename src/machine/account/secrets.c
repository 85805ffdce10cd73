/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/secrets.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "common/names.h"
#include "machine/account/history.h"
#include "machine/base/peer.h"
#include "machine/base/signals.h"
#include "machine/sandbox/services.h"
#include "machine/sandbox/variables.h"

/* Held while the records and croft-proxyd's values may differ. */
static GMutex changing;

static GStrv list_column(GPtrArray *taken, const char *column)
{
    g_autoptr(GPtrArray) rows = taken;
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();

    for (guint i = 0; rows != NULL && i < rows->len; i++)
        g_strv_builder_add(list, croft_row_text(rows->pdata[i], column));
    return rows != NULL ? g_strv_builder_end(list) : NULL;
}

static GVariant *find(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GVariant *row =
        croft_database_get(host->records, &failure,
                           "SELECT * FROM secrets WHERE owner = ? AND name = ?", "xs", owner, name);
    g_autofree char *quoted = croft_quote(name);

    if (row == NULL && failure->code == CROFT_ERROR_NOT_FOUND)
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("There is no secret %s: \"croft secret list\" shows yours"), quoted);
    else if (row == NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    return row;
}

static gboolean erase_unrecorded(CroftHost *host, GError **error)
{
    g_auto(GStrv) ids =
        list_column(croft_database_query(host->records, error, "SELECT id FROM secrets", ""), "id");

    return ids != NULL &&
           croft_peer_do(host->proxyd, "KeepSecrets", g_variant_new("(^as)", ids), error);
}

static gboolean check_room(CroftHost *host, gint64 owner, const CroftSecretSpec *spec,
                           GError **error)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, error,
        "SELECT count(*) AS count, sum(name = ?) AS same FROM secrets WHERE owner = ?", "sx",
        spec->name, owner);

    if (row == NULL)
        return FALSE;
    if (croft_row_number(row, "same") > 0)
        return spec->replace ||
               croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                          _("You already have a secret named \"%s\": choose another name, or ask "
                            "to replace that one"),
                          spec->name);
    return croft_row_number(row, "count") < CROFT_SECRETS_MAX ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("You have %d secrets, which is the most: delete some"), CROFT_SECRETS_MAX);
}

gboolean croft_secret_add(CroftHost *host, gint64 owner, const CroftSecretSpec *spec,
                          GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
    g_autoptr(GError) unerased = NULL;
    g_autofree char *id = croft_id_new();

    if (!croft_name_check("secret", spec->name, error) || !check_room(host, owner, spec, error) ||
        !croft_peer_do(host->proxyd, "StoreSecret",
                       g_variant_new_parsed("(%s, {'upstream': <%s>, 'header': <%s>,"
                                            " 'prefix': <%s>, 'value': <%s>})",
                                            id, spec->upstream, spec->header,
                                            spec->prefix != NULL ? spec->prefix : "", spec->value),
                       error))
        return FALSE;

    /* A replacement has a new id, so the value changes in one step, and its grants follow it. */
    gboolean recorded = croft_database_write(
        host->records, CROFT_COMMIT_DURABLE, error,
        "INSERT INTO secrets (id, owner, name, upstream, header, created_at)"
        " VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
        " ON CONFLICT (owner, name) DO UPDATE SET id = ?1, upstream = ?4, header = ?5",
        "sxsssx", id, owner, spec->name, spec->upstream, spec->header, g_get_real_time());
    if (!erase_unrecorded(host, &unerased))
        g_message("Old secrets are erased with the next change: %s", unerased->message);
    return recorded;
}

gboolean croft_secret_delete(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
    g_autoptr(GVariant) secret = find(host, owner, name, error);

    if (secret == NULL ||
        !croft_revoke(host, "SELECT id FROM grants WHERE secret = ?",
                      "DELETE FROM secrets WHERE id = ?", croft_row_text(secret, "id"), error))
        return FALSE;
    if (erase_unrecorded(host, error))
        return TRUE;
    g_prefix_error(error, _("Nothing can use the secret now, but its value is erased only with the "
                            "next change to secrets: "));
    return FALSE;
}

char *croft_secret_variable(const char *name)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(name, -1), "-", '_');

    return g_strdup_printf("CROFT_SECRET_%s_URL", upper);
}

char *croft_secret_url(const char *name)
{
    return g_strconcat(CROFT_GUEST_SECRETS_URL "/", name, NULL);
}

static GVariant *describe(CroftHost *host, GVariant *row, GError **error)
{
    const char *id = croft_row_text(row, "id"), *name = croft_row_text(row, "name");
    g_auto(GStrv) sandboxes = list_column(
        croft_database_query(host->records, error,
                             "SELECT sandbox FROM grants WHERE secret = ? ORDER BY rowid", "s", id),
        "sandbox");
    g_autofree char *created_at = croft_time_format(croft_row_number(row, "created_at"));
    g_autofree char *variable = croft_secret_variable(name), *url = croft_secret_url(name);

    if (sandboxes == NULL)
        return NULL;
    return g_variant_new_parsed(
        "{'id': <%s>, 'name': <%s>, 'upstream': <%s>, 'header': <%s>, 'createdAt': <%s>,"
        " 'url': <%s>, 'variable': <%s>, 'sandboxes': <%^as>}",
        id, name, croft_row_text(row, "upstream"), croft_row_text(row, "header"), created_at, url,
        variable, sandboxes);
}

GVariant *croft_secret_describe(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autoptr(GVariant) row = find(host, owner, name, error);

    return row != NULL ? describe(host, row, error) : NULL;
}

GVariant *croft_secrets_list(CroftHost *host, gint64 owner, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT * FROM secrets WHERE owner = ? ORDER BY rowid", "x", owner);

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        GVariant *description = describe(host, rows->pdata[i], error);

        if (description == NULL)
            return NULL;
        g_variant_builder_add_value(&list, description);
    }
    return rows != NULL ? g_variant_builder_end(&list) : NULL;
}

static gboolean add_grant(CroftHost *host, gint64 owner, const char *sandbox, const char *name,
                          GError **error)
{
    g_autoptr(GVariant) secret = find(host, owner, name, error);
    g_autofree char *id = croft_id_new();

    if (secret == NULL ||
        !croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                              "INSERT OR IGNORE INTO grants (id, sandbox, secret) VALUES (?, ?, ?)",
                              "sss", id, sandbox, croft_row_text(secret, "id")))
        return FALSE;
    croft_history_add(host, sandbox, "grant", name);
    return TRUE;
}

gboolean croft_grants_add(CroftHost *host, gint64 owner, const char *sandbox, GVariant *names,
                          GError **error)
{
    for (gsize i = 0; names != NULL && i < g_variant_n_children(names); i++) {
        const char *name;

        g_variant_get_child(names, i, "&s", &name);
        if (!add_grant(host, owner, sandbox, name, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean tell_guest(const CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    return machine == NULL || (croft_variables_send(sandbox, machine, error) &&
                               croft_services_announce(sandbox, machine, error));
}

gboolean croft_grant_give(CroftSandbox *sandbox, const char *name, GError **error)
{
    return add_grant(sandbox->host, sandbox->owner, sandbox->id, name, error) &&
           tell_guest(sandbox, error);
}

gboolean croft_grant_withdraw(CroftSandbox *sandbox, const char *name, GError **error)
{
    g_autoptr(GVariant) grant = croft_grant_find(sandbox, name, error);

    if (grant == NULL ||
        !croft_revoke(sandbox->host, "SELECT id FROM grants WHERE id = ?",
                      "DELETE FROM grants WHERE id = ?", croft_row_text(grant, "id"), error))
        return FALSE;
    croft_history_add(sandbox->host, sandbox->id, "withdraw", name);
    return tell_guest(sandbox, error);
}

GStrv croft_grants_list(const CroftSandbox *sandbox, GError **error)
{
    return list_column(croft_database_query(sandbox->host->records, error,
                                            "SELECT name FROM grants JOIN secrets s"
                                            " ON s.id = secret WHERE sandbox = ? ORDER BY name",
                                            "s", sandbox->id),
                       "name");
}

GVariant *croft_grant_find(const CroftSandbox *sandbox, const char *name, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GVariant *row = croft_database_get(sandbox->host->records, &failure,
                                       "SELECT g.id, secret, sandbox FROM grants g JOIN secrets s"
                                       " ON s.id = secret WHERE sandbox = ? AND name = ?",
                                       "ss", sandbox->id, name);
    g_autofree char *quoted = croft_quote(name);

    if (row == NULL && failure->code == CROFT_ERROR_NOT_FOUND)
        croft_fail(
            error, CROFT_ERROR_NOT_FOUND,
            _("Sandbox \"%s\" is not granted a secret %s: its owner can, with \"croft secret "
              "grant\""),
            sandbox->name, quoted);
    else if (row == NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    return row;
}
