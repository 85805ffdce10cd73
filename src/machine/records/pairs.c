/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/pairs.h"

GVariant *croft_pairs_get(CroftHost *host, const char *subject, const char *kind, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error,
        "SELECT name, value FROM pairs WHERE subject = ? AND kind = ? ORDER BY name", "ss", subject,
        kind);
    GVariantBuilder pairs = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    if (rows == NULL)
        return NULL;
    for (guint i = 0; i < rows->len; i++)
        g_variant_builder_add(&pairs, "{ss}", croft_vardict_text(rows->pdata[i], "name"),
                              croft_vardict_text(rows->pdata[i], "value"));
    return g_variant_ref_sink(g_variant_builder_end(&pairs));
}

gboolean croft_pairs_add(CroftHost *host, const char *subject, const char *kind, GVariant *pairs,
                         GError **error)
{
    for (gsize i = 0; pairs != NULL && i < g_variant_n_children(pairs); i++) {
        const char *name, *value;

        g_variant_get_child(pairs, i, "{&s&s}", &name, &value);
        if (!croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                  "INSERT OR REPLACE INTO pairs VALUES (?, ?, ?, ?)", "ssss",
                                  subject, kind, name, value))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_pairs_copy(CroftHost *host, const char *from, const char *to, const char *kind,
                          GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT OR REPLACE INTO pairs SELECT ?, kind, name, value"
                                " FROM pairs WHERE subject = ? AND kind = ?",
                                "sss", to, from, kind);
}

gboolean croft_pairs_clear(CroftHost *host, const char *subject, const char *kind, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM pairs WHERE subject = ? AND kind = ?", "ss", subject,
                                kind);
}

gboolean croft_pairs_remove(CroftHost *host, const char *subject, const char *kind,
                            const char *name, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM pairs WHERE subject = ? AND kind = ? AND name = ?",
                                "sss", subject, kind, name);
}

gboolean croft_pairs_remove_prefixed(CroftHost *host, const char *subject, const char *kind,
                                     const char *prefix, GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "DELETE FROM pairs WHERE subject = ? AND kind = ? AND instr(name, ?) = 1", "sss", subject,
        kind, prefix);
}

gboolean croft_pairs_add_maker(CroftHost *host, const char *subject, const char *maker,
                               GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "INSERT OR IGNORE INTO pairs SELECT id, ?, ?, '' FROM subjects WHERE id = ?", "sss",
        CROFT_MAKER, maker, subject);
}

gboolean croft_pairs_have_maker(CroftHost *host, const char *subject, const char *maker)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL, "SELECT name FROM pairs WHERE subject = ? AND kind = ? AND name = ?",
        "sss", subject, CROFT_MAKER, maker);

    return row != NULL;
}
