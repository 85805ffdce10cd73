/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/env.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/account/replica.h"
#include "machine/records/pairs.h"

static char *subject_of(gint64 owner)
{
    return g_strdup_printf("owner %" G_GINT64_FORMAT, owner);
}

GVariant *croft_env_get(CroftHost *host, gint64 owner, GError **error)
{
    g_autofree char *subject = subject_of(owner);

    return croft_pairs_get(host, subject, CROFT_OWNER_VARIABLES, error);
}

static gboolean add(CroftChange *change, gpointer variables, GError **error)
{
    g_autofree char *subject = subject_of(change->owner);
    g_autoptr(GVariant) all = NULL;

    croft_change_note(change, CROFT_SHARED_VARIABLES, CROFT_SHARED_ONLY);
    return croft_pairs_add(change->host, subject, CROFT_OWNER_VARIABLES, variables, error) &&
           (all = croft_env_get(change->host, change->owner, error)) != NULL &&
           croft_variables_check(all, error);
}

gboolean croft_env_set(CroftHost *host, gint64 owner, GVariant *variables, GError **error)
{
    return croft_replica_change(host, owner, add, variables, error);
}

static gboolean remove_one(CroftChange *change, gpointer name, GError **error)
{
    g_autofree char *subject = subject_of(change->owner), *quoted = croft_quote(name);
    g_autoptr(GVariant) all = croft_env_get(change->host, change->owner, error);

    if (all == NULL)
        return FALSE;
    if (!g_variant_lookup(all, name, "&s", NULL))
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("There is no variable %s: \"croft env list\" shows yours"), quoted);
    croft_change_note(change, CROFT_SHARED_VARIABLES, CROFT_SHARED_ONLY);
    return croft_pairs_remove(change->host, subject, CROFT_OWNER_VARIABLES, name, error);
}

gboolean croft_env_remove(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    return croft_replica_change(host, owner, remove_one, (char *)name, error);
}

gboolean croft_env_give(CroftHost *host, gint64 owner, const char *parent, const char *sandbox,
                        GError **error)
{
    g_autofree char *subject = subject_of(owner);

    return croft_pairs_copy(host, parent != NULL ? parent : subject, sandbox, CROFT_OWNER_VARIABLES,
                            error) &&
           croft_pairs_remove_prefixed(host, sandbox, CROFT_OWNER_VARIABLES, CROFT_LOGIN_PREFIX,
                                       error);
}
