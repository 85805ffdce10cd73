/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/secrets.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/account/history.h"
#include "machine/account/replica.h"
#include "machine/account/secret-values.h"
#include "machine/base/service-urls.h"
#include "machine/base/signals.h"
#include "machine/cluster/cluster.h"
#include "machine/records/records.h"
#include "machine/records/secrets.h"

#define ASK_TIMEOUT (2 * G_TIME_SPAN_SECOND)

static CroftSecretRecord *find(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    CroftSecretRecord *secret = croft_records_find_secret(host, owner, name, error);
    g_autofree char *quoted = croft_quote(name);

    if (secret == NULL)
        croft_error_reword_missing(
            error, _("There is no secret %s: \"croft secret list\" shows yours"), quoted);
    return secret;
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

/* In a cluster each host takes the lock as its copy changes, and a change waits for that. */
static CroftLock *lock_if_alone(CroftHost *host)
{
    return croft_cluster_is_member(host) ? NULL : croft_secret_values_lock(host);
}

static gboolean erase_unrecorded(CroftHost *host, CroftLock **lock, GError **error)
{
    if (*lock == NULL)
        *lock = croft_secret_values_lock(host);
    return croft_secret_values_prune(host, error);
}

typedef struct {
    const CroftSecretSpec *spec;
    const char *id;
    GVariant *fields;
} Addition;

/* A replacement has a new id, so the value changes in one step, and its grants follow it. */
static gboolean add(CroftChange *change, gpointer data, GError **error)
{
    const Addition *addition = data;
    const CroftSecretSpec *spec = addition->spec;
    CroftSecretRecord secret = {addition->id, spec->name, spec->upstream, spec->header,
                                g_get_real_time()};

    change->secret = addition->fields;
    croft_change_note(change, CROFT_SHARED_SECRET, spec->name);
    return check_room(change->host, change->owner, spec, error) &&
           croft_records_put_secret(change->host, change->owner, &secret, error);
}

gboolean croft_secret_add(CroftHost *host, gint64 owner, const CroftSecretSpec *spec,
                          GError **error)
{
    g_autoptr(CroftLock) lock = lock_if_alone(host);
    g_autoptr(GError) unerased = NULL;
    g_autofree char *id = croft_id_new();
    g_autoptr(GVariant) fields = g_variant_ref_sink(g_variant_new_parsed(
        "{'upstream': <%s>, 'header': <%s>, 'prefix': <%s>, 'value': <%s>}", spec->upstream,
        spec->header, spec->prefix != NULL ? spec->prefix : "", spec->value));

    if (!croft_name_check("secret", spec->name, error) || !check_room(host, owner, spec, error) ||
        !croft_secret_value_store(host, id, fields, error))
        return FALSE;

    gboolean recorded =
        croft_replica_change(host, owner, add, &(Addition){spec, id, fields}, error);
    if (!erase_unrecorded(host, &lock, &unerased))
        g_message("Old secrets are erased with the next change: %s", unerased->message);
    return recorded;
}

typedef struct {
    const char *name;
    GStrv revoked;
} Deletion;

static gboolean delete (CroftChange *change, gpointer data, GError **error)
{
    Deletion *deletion = data;
    g_autofree CroftSecretRecord *secret = find(change->host, change->owner, deletion->name, error);

    croft_change_note(change, CROFT_SHARED_SECRET, deletion->name);
    g_clear_pointer(&deletion->revoked, g_strfreev);
    return secret != NULL &&
           (deletion->revoked = croft_records_delete_secret(change->host, secret->id, error)) !=
               NULL;
}

gboolean croft_secret_delete(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autoptr(CroftLock) lock = lock_if_alone(host);
    Deletion deletion = {name};
    gboolean deleted = croft_replica_change(host, owner, delete, &deletion, error);
    g_auto(GStrv) revoked = deletion.revoked;

    if (!deleted)
        return FALSE;
    if (lock != NULL)
        croft_signal_revoked(host, revoked);
    if (erase_unrecorded(host, &lock, error))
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

GVariant *croft_secrets_handle_grantees(CroftRemoteCall *call, GError **error)
{
    g_auto(GVariantBuilder) grantees = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    const char *owner = "";

    g_variant_lookup(call->arguments, "owner", "&s", &owner);

    g_autoptr(GPtrArray) secrets = croft_records_list_secrets(
        call->host, croft_records_find_owner(call->host, owner, TRUE), error);
    for (guint i = 0; secrets != NULL && i < secrets->len; i++) {
        const CroftSecretRecord *secret = secrets->pdata[i];
        g_auto(GStrv) sandboxes = croft_records_list_grantees(call->host, secret->id, error);

        if (sandboxes == NULL)
            return NULL;
        g_variant_builder_add_parsed(&grantees, "{%s, <%^as>}", secret->name, sandboxes);
    }
    return secrets != NULL ? g_variant_builder_end(&grantees) : NULL;
}

/* A CroftRemoteAnswer from each host, or none on one that is alone. */
static GPtrArray *ask_grantees(CroftHost *host, gint64 owner)
{
    g_autofree CroftOwnerRecord *record =
        croft_cluster_is_member(host) ? croft_records_get_owner(host, owner, NULL) : NULL;

    if (record == NULL)
        return g_ptr_array_new();
    return croft_remote_call_all(
        host,
        &(CroftRemoteRequest){CROFT_SECRETS_ASK_GRANTEES,
                              g_variant_new_parsed("{'owner': <%s>}", record->name), ASK_TIMEOUT});
}

static GStrv list_grantees(CroftHost *host, const CroftSecretRecord *secret, GPtrArray *answers,
                           GError **error)
{
    if (answers->len == 0)
        return croft_records_list_grantees(host, secret->id, error);

    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < answers->len; i++) {
        GVariant *result = ((const CroftRemoteAnswer *)answers->pdata[i])->result;
        g_autofree const char **ids = NULL;

        if (result == NULL || !g_variant_lookup(result, secret->name, "^a&s", &ids))
            continue;
        /* One that is moving is on two hosts. */
        for (const char **id = ids; *id != NULL; id++) {
            if (g_hash_table_add(seen, (char *)*id))
                g_strv_builder_add(all, *id);
        }
    }
    return g_strv_builder_end(all);
}

static GVariant *describe(CroftHost *host, const CroftSecretRecord *secret, GPtrArray *answers,
                          GError **error)
{
    const char *id = secret->id, *name = secret->name;
    g_auto(GStrv) sandboxes = list_grantees(host, secret, answers, error);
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
    g_autoptr(GPtrArray) answers = secret != NULL ? ask_grantees(host, owner) : NULL;

    return secret != NULL ? describe(host, secret, answers, error) : NULL;
}

GVariant *croft_secrets_list(CroftHost *host, gint64 owner, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GPtrArray) answers = ask_grantees(host, owner);
    g_autoptr(GPtrArray) records = croft_records_list_secrets(host, owner, error);

    for (guint i = 0; records != NULL && i < records->len; i++) {
        GVariant *description = describe(host, records->pdata[i], answers, error);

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
