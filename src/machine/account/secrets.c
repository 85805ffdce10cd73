/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/secrets.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/account/history.h"
#include "machine/base/peer.h"
#include "machine/base/service-urls.h"
#include "machine/base/signals.h"
#include "machine/records/records.h"
#include "machine/records/secrets.h"

/* Held while the records and croft-proxyd's values may differ. */
static GMutex changing;

static CroftSecretRecord *find(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    CroftSecretRecord *secret = croft_records_find_secret(host, owner, name, error);
    g_autofree char *quoted = croft_quote(name);

    if (secret == NULL)
        croft_error_reword_missing(
            error, _("There is no secret %s: \"croft secret list\" shows yours"), quoted);
    return secret;
}

static gboolean erase_unrecorded(CroftHost *host, GError **error)
{
    g_auto(GStrv) ids = croft_records_list_secret_ids(host, error);

    return ids != NULL &&
           croft_peer_do(host->proxyd, "KeepSecrets", g_variant_new("(^as)", ids), error);
}

static gboolean check_room(CroftHost *host, gint64 owner, const CroftSecretSpec *spec,
                           GError **error)
{
    g_autoptr(GPtrArray) secrets = croft_records_list_secrets(host, owner, error);

    if (secrets == NULL)
        return FALSE;
    for (guint i = 0; i < secrets->len; i++) {
        if (g_str_equal(((const CroftSecretRecord *)secrets->pdata[i])->name, spec->name))
            return spec->replace || croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                                               _("You already have a secret named \"%s\": choose "
                                                 "another name, or ask to replace that one"),
                                               spec->name);
    }
    return secrets->len < CROFT_SECRETS_MAX ||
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
    CroftSecretRecord secret = {id, spec->name, spec->upstream, spec->header, g_get_real_time()};
    gboolean recorded = croft_records_put_secret(host, owner, &secret, error);
    if (!erase_unrecorded(host, &unerased))
        g_message("Old secrets are erased with the next change: %s", unerased->message);
    return recorded;
}

gboolean croft_secret_delete(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
    g_autofree CroftSecretRecord *secret = find(host, owner, name, error);
    g_auto(GStrv) revoked = NULL;

    if (secret == NULL || (revoked = croft_records_delete_secret(host, secret->id, error)) == NULL)
        return FALSE;
    croft_signal_revoked(host, revoked);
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

static GVariant *describe(CroftHost *host, const CroftSecretRecord *secret, GError **error)
{
    const char *id = secret->id, *name = secret->name;
    g_auto(GStrv) sandboxes = croft_records_list_grantees(host, id, error);
    g_autofree char *created_at = croft_time_format(secret->created_at);
    g_autofree char *variable = croft_secret_variable(name), *url = croft_secret_url(name);

    if (sandboxes == NULL)
        return NULL;
    return g_variant_new_parsed(
        "{'id': <%s>, 'name': <%s>, 'upstream': <%s>, 'header': <%s>, 'createdAt': <%s>,"
        " 'url': <%s>, 'variable': <%s>, 'sandboxes': <%^as>}",
        id, name, secret->upstream, secret->header, created_at, url, variable, sandboxes);
}

GVariant *croft_secret_describe(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autofree CroftSecretRecord *secret = find(host, owner, name, error);

    return secret != NULL ? describe(host, secret, error) : NULL;
}

GVariant *croft_secrets_list(CroftHost *host, gint64 owner, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GPtrArray) records = croft_records_list_secrets(host, owner, error);

    for (guint i = 0; records != NULL && i < records->len; i++) {
        GVariant *description = describe(host, records->pdata[i], error);

        if (description == NULL)
            return NULL;
        g_variant_builder_add_value(&list, description);
    }
    return records != NULL ? g_variant_builder_end(&list) : NULL;
}

gboolean croft_grant_add(CroftHost *host, gint64 owner, const char *sandbox, const char *name,
                         GError **error)
{
    g_autofree CroftSecretRecord *secret = find(host, owner, name, error);

    if (secret == NULL || !croft_records_add_grant(host, sandbox, secret->id, error))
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
        if (!croft_grant_add(host, owner, sandbox, name, error))
            return FALSE;
    }
    return TRUE;
}

static CroftGrantRecord *find_grant(const CroftSandbox *sandbox, const char *name, GError **error)
{
    CroftGrantRecord *grant = croft_records_find_grant(sandbox->host, sandbox->id, name, error);
    g_autofree char *quoted = croft_quote(name);

    if (grant == NULL)
        croft_error_reword_missing(error,
                                   _("Sandbox \"%s\" is not granted a secret %s: its owner can, "
                                     "with \"croft secret grant\""),
                                   sandbox->name, quoted);
    return grant;
}

gboolean croft_grant_remove(const CroftSandbox *sandbox, const char *name, GError **error)
{
    g_autofree CroftGrantRecord *grant = find_grant(sandbox, name, error);
    g_auto(GStrv) revoked =
        grant != NULL ? croft_records_delete_grant(sandbox->host, grant->id, error) : NULL;

    if (revoked == NULL)
        return FALSE;
    croft_signal_revoked(sandbox->host, revoked);
    croft_history_add(sandbox->host, sandbox->id, "withdraw", name);
    return TRUE;
}

GVariant *croft_grant_find(const CroftSandbox *sandbox, const char *name, GError **error)
{
    g_autofree CroftGrantRecord *grant = find_grant(sandbox, name, error);

    if (grant == NULL)
        return NULL;
    return g_variant_ref_sink(g_variant_new_parsed("{'id': <%s>, 'secret': <%s>, 'sandbox': <%s>}",
                                                   grant->id, grant->secret, sandbox->id));
}
