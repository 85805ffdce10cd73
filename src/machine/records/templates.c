/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/templates.h"

#include "machine/records/row.h"

CROFT_ROW_TYPE(template_type, CroftTemplateRecord, CROFT_COLUMN(CroftTemplateRecord, disk_item),
               CROFT_COLUMN(CroftTemplateRecord, memory_item));

CroftTemplateRecord *croft_records_find_template(CroftHost *host, const CroftTemplateRecord *wanted)
{
    const CroftSize *size = &wanted->size;
    GVariant *row = croft_database_get(
        host->records, NULL,
        "SELECT disk_item, memory_item FROM templates"
        " WHERE source_item = ? AND cpus = ? AND memory = ? AND disk = ? AND initrd = ?",
        "sxxxs", wanted->source_item, size->cpus, size->memory, size->disk, wanted->initrd);

    return croft_row_decode(&template_type, row);
}

gboolean croft_records_put_template(CroftHost *host, const CroftTemplateRecord *template,
                                    GError **error)
{
    const CroftSize *size = &template->size;

    return croft_database_write(
        host->records, CROFT_COMMIT_DURABLE, error,
        "INSERT OR REPLACE INTO templates VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "sxxxsssxx",
        template->source_item, size->cpus, size->memory, size->disk, template->initrd,
        template->disk_item, template->memory_item, g_get_real_time(), template->disk_used);
}

gboolean croft_records_touch_template(CroftHost *host, const char *memory_item, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE templates SET last_used = ? WHERE memory_item = ?", "xs",
                                g_get_real_time(), memory_item);
}

gboolean croft_records_delete_templates(CroftHost *host, const char *source_item, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM templates WHERE source_item = ?", "s", source_item);
}

GStrv croft_records_list_excess_templates(CroftHost *host, gint64 bytes_max, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT source_item FROM (SELECT source_item, sum(sum(disk_used)) OVER newest AS total,"
        "   row_number() OVER newest AS rank FROM templates GROUP BY source_item"
        "   WINDOW newest AS (ORDER BY max(last_used) DESC)) WHERE total > ? AND rank > 1",
        "x", bytes_max);

    return croft_rows_get_texts(rows, "source_item");
}

gboolean croft_records_prune_templates(CroftHost *host, gint64 used_before, const char *images,
                                       GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM templates WHERE last_used < ? OR"
                                " (NOT instr(?, source_item) AND NOT EXISTS"
                                "  (SELECT 1 FROM snapshots WHERE disk_item = source_item)"
                                "  AND source_item NOT IN (SELECT disk_item FROM images)"
                                "  AND source_item NOT IN (SELECT disk_item FROM snapshot_copies))",
                                "xs", used_before, images);
}
