/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/signals.h"

#include "machine/bus/methods.h"

typedef struct {
    CroftDatabase *records;
    const char *affected;
    const char *change;
    const char *argument;
    GPtrArray *rows;
} Revocation;

static gboolean apply(gpointer data, GError **error)
{
    Revocation *work = data;

    work->rows = croft_database_query(work->records, error, work->affected, "s", work->argument);
    return work->rows != NULL && croft_database_write(work->records, CROFT_COMMIT_DURABLE, error,
                                                      work->change, "s", work->argument);
}

gboolean croft_revoke(CroftHost *host, const char *affected, const char *change,
                      const char *argument, GError **error)
{
    Revocation work = {host->records, affected, change, argument};
    gboolean done =
        croft_database_transact(host->records, CROFT_COMMIT_DURABLE, apply, &work, error);
    g_autoptr(GPtrArray) rows = work.rows;

    if (done)
        croft_revoked_announce(host, rows);
    return done;
}

static void emit(CroftHost *host, const char *name, GVariant *parameters)
{
    g_dbus_connection_emit_signal(croft_service_bus(host->service), NULL, CROFT_MANAGER_PATH,
                                  CROFT_BUS_NAME ".Manager", name, parameters, NULL);
}

void croft_suspended_announce(CroftHost *host, const char *sandbox)
{
    emit(host, "Suspended", g_variant_new("(s)", sandbox));
}

void croft_revoked_announce(CroftHost *host, GPtrArray *rows)
{
    GVariantBuilder ids = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

    if (rows->len == 0)
        return;
    for (guint i = 0; i < rows->len; i++)
        g_variant_builder_add(&ids, "s", croft_row_text(rows->pdata[i], "id"));
    emit(host, "Revoked", g_variant_new("(@as)", g_variant_builder_end(&ids)));
}
