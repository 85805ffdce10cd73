/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/env.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/records/pairs.h"
#include "machine/records/records.h"

static char *subject_of(gint64 owner)
{
    return g_strdup_printf("owner %" G_GINT64_FORMAT, owner);
}

GVariant *croft_env_get(CroftHost *host, gint64 owner, GError **error)
{
    g_autofree char *subject = subject_of(owner);

    return croft_pairs_get(host, subject, CROFT_OWNER_VARIABLES, error);
}

typedef struct {
    CroftHost *host;
    gint64 owner;
    GVariant *variables;
} Change;

static gboolean add(gpointer data, GError **error)
{
    const Change *change = data;
    g_autofree char *subject = subject_of(change->owner);
    g_autoptr(GVariant) all = NULL;

    return croft_pairs_add(change->host, subject, CROFT_OWNER_VARIABLES, change->variables,
                           error) &&
           (all = croft_env_get(change->host, change->owner, error)) != NULL &&
           croft_variables_check(all, error);
}

gboolean croft_env_set(CroftHost *host, gint64 owner, GVariant *variables, GError **error)
{
    Change change = {host, owner, variables};

    return croft_records_transact(host, CROFT_COMMIT_DURABLE, add, &change, error);
}

gboolean croft_env_remove(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autofree char *subject = subject_of(owner), *quoted = croft_quote(name);
    g_autoptr(GVariant) all = croft_env_get(host, owner, error);

    if (all == NULL)
        return FALSE;
    if (!g_variant_lookup(all, name, "&s", NULL))
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("There is no variable %s: \"croft env list\" shows yours"), quoted);
    return croft_pairs_remove(host, subject, CROFT_OWNER_VARIABLES, name, error);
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
