/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/registries.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/image-name.h"
#include "common/json.h"
#include "machine/account/replica.h"

static GVariant *describe(const CroftRegistryLogin *login)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "name", login->name);
    croft_vardict_add_text(&fields, "username", login->username);
    croft_vardict_add_time(&fields, "createdAt", login->created_at);
    return g_variant_builder_end(&fields);
}

gboolean croft_registry_check_login(const char *username, const char *password, GError **error)
{
    if (username == NULL || *username == '\0' || strchr(username, ':') != NULL ||
        password == NULL || *password == '\0')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A login needs a user name without a colon, and a password"));
    return MAX(strlen(username), strlen(password)) <= CROFT_REGISTRY_SECRET_BYTES_MAX ||
           croft_fail(error, CROFT_ERROR_TOO_LARGE,
                      _("A registry's user name and password may have %s each"),
                      CROFT_REGISTRY_SECRET_BYTES_MAX_TEXT);
}

static gboolean add_within_limit(CroftChange *change, gpointer data, GError **error)
{
    const CroftRegistryLogin *login = data;

    croft_change_note(change, CROFT_SHARED_LOGIN, login->name);
    if (!croft_records_put_registry(change->host, change->owner, login, error))
        return FALSE;

    g_autoptr(GPtrArray) all = croft_records_list_registries(change->host, change->owner, error);
    return all != NULL && (all->len <= CROFT_REGISTRY_LOGINS_MAX ||
                           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                                      _("You may have logins to %d registries: log out of some"),
                                      CROFT_REGISTRY_LOGINS_MAX));
}

GVariant *croft_registry_login(CroftHost *host, gint64 owner, const char *registry,
                               const char *username, const char *password, GError **error)
{
    g_autofree char *name = croft_registry_parse(registry, error);
    CroftRegistryLogin login = {name, username, password, g_get_real_time()};

    if (name == NULL || !croft_registry_check_login(username, password, error) ||
        !croft_replica_change(host, owner, add_within_limit, &login, error))
        return NULL;
    return describe(&login);
}

static gboolean log_out(CroftChange *change, gpointer name, GError **error)
{
    g_autoptr(GPtrArray) all = croft_records_list_registries(change->host, change->owner, error);

    croft_change_note(change, CROFT_SHARED_LOGIN, name);
    if (all == NULL)
        return FALSE;
    for (guint i = 0; i < all->len; i++) {
        if (g_str_equal(((const CroftRegistryLogin *)all->pdata[i])->name, name))
            return croft_records_delete_registry(change->host, change->owner, name, error);
    }
    return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("You have no login for %s: \"croft registry list\" shows yours"),
                      (char *)name);
}

gboolean croft_registry_logout(CroftHost *host, gint64 owner, const char *registry, GError **error)
{
    g_autofree char *name = croft_registry_parse(registry, error);

    return name != NULL && croft_replica_change(host, owner, log_out, name, error);
}

GVariant *croft_registries_describe(CroftHost *host, gint64 owner, GError **error)
{
    g_autoptr(GPtrArray) all = croft_records_list_registries(host, owner, error);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (all == NULL)
        return NULL;
    for (guint i = 0; i < all->len; i++)
        g_variant_builder_add_value(&list, describe(all->pdata[i]));
    return g_variant_builder_end(&list);
}

static void add_auth(GVariantBuilder *auths, const CroftRegistryLogin *login)
{
    g_autofree char *pair = g_strconcat(login->username, ":", login->password, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));

    g_variant_builder_add_parsed(auths, "{%s, <{'auth': %s}>}", login->name, encoded);
}

static char *format(GVariantBuilder *auths)
{
    return croft_json_format(g_variant_new_parsed("{'auths': %v}", g_variant_builder_end(auths)));
}

char *croft_registries_format(CroftHost *host, const CroftOwner *owner, const char *registry,
                              GError **error)
{
    g_autoptr(GPtrArray) all = croft_records_list_registries(host, owner->id, error);
    GVariantBuilder auths = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (all == NULL)
        return NULL;
    for (guint i = 0; i < all->len && owner->maker[0] == '\0'; i++) {
        const CroftRegistryLogin *login = all->pdata[i];

        if (registry == NULL || g_str_equal(login->name, registry))
            add_auth(&auths, login);
    }
    return format(&auths);
}

char *croft_registry_format(const CroftRegistryLogin *login)
{
    GVariantBuilder auths = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    add_auth(&auths, login);
    return format(&auths);
}
