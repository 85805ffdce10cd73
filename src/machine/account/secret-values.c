/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/secret-values.h"

#include "machine/base/peer.h"
#include "machine/records/secrets.h"

CroftLock *croft_secret_values_lock(CroftHost *host)
{
    return croft_lock_wait(host->queues, "secret values");
}

gboolean croft_secret_value_store(CroftHost *host, const char *id, GVariant *fields, GError **error)
{
    return croft_peer_do(host->proxyd, "StoreSecret", g_variant_new("(s@a{sv})", id, fields),
                         error);
}

GVariant *croft_secret_value_read(CroftHost *host, const char *id, GError **error)
{
    return croft_peer_get(host->proxyd, "ReadSecret", g_variant_new("(s)", id), "a{sv}", error);
}

gboolean croft_secret_values_prune(CroftHost *host, GError **error)
{
    g_auto(GStrv) ids = croft_records_list_secret_ids(host, error);

    return ids != NULL &&
           croft_peer_do(host->proxyd, "KeepSecrets", g_variant_new("(^as)", ids), error);
}
