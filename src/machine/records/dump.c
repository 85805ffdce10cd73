/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/dump.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/records/row.h"

#define COMMANDS "requests WHERE sandbox = ?1 AND errand NOT NULL"

/* In the order of loading. An export has the id as ?1, and the limit as ?2. */
static const struct {
    const char *name;
    const char *export;
    const char *condition; /* of a row that is loaded, whose JSON is "value" */
    gboolean has_local_id;
} tables[] = {
    {"sandboxes", "SELECT * FROM sandboxes WHERE id = ?1 AND ?2"},
    {"snapshots", "SELECT * FROM snapshots WHERE id = ?1 AND ?2"},
    {"pairs", "SELECT * FROM pairs WHERE subject = ?1 AND ?2"},
    {"lineage", "SELECT * FROM lineage WHERE subject = ?1 AND ?2"},
    {"ports", "SELECT * FROM ports WHERE sandbox = ?1 AND ?2"},
    /* A secret or a key may have been deleted since. */
    {"grants", "SELECT * FROM grants WHERE sandbox = ?1 AND ?2",
     "value->>'secret' IN (SELECT id FROM secrets)"},
    {"access_tokens", "SELECT * FROM access_tokens WHERE sandbox = ?1 AND ?2",
     "value->>'key' IN (SELECT id FROM keys)"},
    {"history",
     "SELECT * FROM (SELECT *, sum(512 + coalesce(length(command), 0) + coalesce(length(detail), "
     "0))"
     " OVER (ORDER BY id DESC) AS total FROM history WHERE sandbox = ?1) WHERE total <= ?2"
     " ORDER BY id",
     .has_local_id = TRUE},
    {"requests", "SELECT * FROM " COMMANDS " AND ?2 ORDER BY id",
     "NOT EXISTS (SELECT 1 FROM requests r"
     " WHERE r.owner = ?2 AND r.realm = value->>'realm' AND r.key = value->>'key')",
     TRUE},
};

/* They refer to a number of this host's, so the command's id stands for that. */
#define EXPORT_RESULTS                                                                             \
    "SELECT errand, part, text FROM results JOIN (SELECT id, errand,"                              \
    " sum(bytes) OVER (ORDER BY id DESC) AS total FROM " COMMANDS ") ON id = request"              \
    " WHERE total <= ?2 OR part < 0"
#define LOAD_RESULTS                                                                               \
    "INSERT OR IGNORE INTO results SELECT r.id, value->>'part', value->>'text'"                    \
    " FROM json_each(?2) JOIN (SELECT id, errand FROM " COMMANDS                                   \
    ") r ON errand = value->>'errand'"

static gboolean add_rows(CroftHost *host, GVariantBuilder *dump, const char *name, const char *sql,
                         const char *id, GError **error)
{
    g_autoptr(GPtrArray) rows =
        croft_database_query(host->records, error, sql, "sx", id, (gint64)CROFT_DUMP_LOG_BYTES_MAX);

    if (rows != NULL && rows->len > 0)
        g_variant_builder_add(
            dump, "{sv}", name,
            g_variant_new_array(G_VARIANT_TYPE_VARDICT, (GVariant **)rows->pdata, rows->len));
    return rows != NULL;
}

GVariant *croft_dump_make(CroftHost *host, const char *id, GError **error)
{
    g_auto(GVariantBuilder) dump = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_autoptr(GVariant) owner = croft_database_get(
        host->records, error,
        "SELECT name FROM owners WHERE id IN (SELECT owner FROM subjects WHERE id = ?)", "s", id);

    if (owner == NULL)
        return NULL;
    croft_vardict_add_number(&dump, "version", CROFT_DUMP_VERSION);
    croft_vardict_add_text(&dump, "owner", croft_vardict_text(owner, "name"));
    for (gsize i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!add_rows(host, &dump, tables[i].name, tables[i].export, id, error))
            return NULL;
    }
    return add_rows(host, &dump, "results", EXPORT_RESULTS, id, error)
               ? g_variant_ref_sink(g_variant_builder_end(&dump))
               : NULL;
}

/* No name in it comes from the dump. It takes the rows' JSON and the owner. */
static char *make_insert(CroftHost *host, gsize table, GError **error)
{
    g_autoptr(GPtrArray) columns = croft_database_query(
        host->records, error, "SELECT * FROM pragma_table_info(?)", "s", tables[table].name);
    g_autoptr(GString) names = g_string_new(NULL), values = g_string_new(NULL);

    if (columns == NULL)
        return NULL;
    for (guint i = 0; i < columns->len; i++) {
        const char *name = croft_vardict_text(columns->pdata[i], "name");
        const char *fallback = croft_vardict_text(columns->pdata[i], "dflt_value");

        if (tables[table].has_local_id && g_str_equal(name, "id"))
            continue;
        g_string_append_printf(names, ", \"%s\"", name);
        if (g_str_equal(name, "owner"))
            g_string_append(values, ", ?2");
        else if (fallback != NULL && croft_vardict_number(columns->pdata[i], "notnull") != 0)
            g_string_append_printf(values, ", coalesce(value->>'%s', %s)", name, fallback);
        else
            g_string_append_printf(values, ", value->>'%s'", name);
    }
    return g_strdup_printf("INSERT INTO %s (%s) SELECT %s FROM json_each(?1) WHERE ?2 AND %s",
                           tables[table].name, names->str + 2, values->str + 2,
                           tables[table].condition != NULL ? tables[table].condition : "TRUE");
}

/* NULL if it has no such rows. */
static char *get_json(GVariant *dump, const char *name)
{
    g_autoptr(GVariant) rows = g_variant_lookup_value(dump, name, NULL);

    return rows != NULL ? croft_json_format(rows) : NULL;
}

static gboolean load_table(CroftHost *host, GVariant *dump, gsize table, gint64 owner,
                           GError **error)
{
    g_autofree char *json = get_json(dump, tables[table].name);
    g_autofree char *sql = json != NULL ? make_insert(host, table, error) : NULL;

    return json == NULL || (sql != NULL && croft_database_write(host->records, CROFT_COMMIT_DURABLE,
                                                                error, sql, "sx", json, owner));
}

gboolean croft_dump_load(CroftHost *host, GVariant *dump, const char *id, gint64 owner,
                         gint64 epoch, const char *disk_item, const char *memory_item,
                         GError **error)
{
    g_autofree char *results = get_json(dump, "results");

    if (croft_vardict_number(dump, "version") != CROFT_DUMP_VERSION)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The record is of a later release of Croft: upgrade this host"));
    for (gsize i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!load_table(host, dump, i, owner, error))
            return FALSE;
    }
    /* A command's holder is a process of the other host's. */
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE requests SET holder = NULL"
                                " WHERE sandbox = ? AND errand NOT NULL",
                                "s", id) &&
           (results == NULL || croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                                    LOAD_RESULTS, "ss", id, results)) &&
           croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE sandboxes SET disk_item = ?, memory_item = ?, epoch = ?,"
                                " machine = NULL, base_item = NULL, next_memory = 0, next_disk = 0"
                                " WHERE id = ?",
                                "ssxs", disk_item, memory_item, epoch, id);
}

gboolean croft_dump_erase(CroftHost *host, const char *id, GError **error)
{
    static const char *const steps[] = {
        "DELETE FROM " COMMANDS,
        "DELETE FROM history WHERE sandbox = ?",
        "DELETE FROM sandboxes WHERE id = ?",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(steps); i++) {
        if (!croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, steps[i], "s", id))
            return FALSE;
    }
    return TRUE;
}
