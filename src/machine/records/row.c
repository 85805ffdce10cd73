/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/row.h"

/* A fraction comes as text. */
static double get_real(GVariant *value)
{
    return g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)
               ? g_ascii_strtod(g_variant_get_string(value, NULL), NULL)
               : (double)g_variant_get_int64(value);
}

/* Text is copied to *@room, which moves on. */
static void set_field(gpointer record, const CroftRowColumn *column, GVariant *value, char **room)
{
    switch (column->type) {
    case CROFT_COLUMN_TEXT:
        G_STRUCT_MEMBER(char *, record, column->offset) = *room;
        *room = g_stpcpy(*room, g_variant_get_string(value, NULL)) + 1;
        break;
    case CROFT_COLUMN_NUMBER:
        G_STRUCT_MEMBER(gint64, record, column->offset) = g_variant_get_int64(value);
        break;
    case CROFT_COLUMN_FLAG:
        G_STRUCT_MEMBER(gboolean, record, column->offset) = g_variant_get_int64(value) != 0;
        break;
    case CROFT_COLUMN_REAL:
        G_STRUCT_MEMBER(double, record, column->offset) = get_real(value);
        break;
    }
}

static gpointer decode(const CroftRowType *type, GVariant *row)
{
    /* The strings follow the struct, and the row's own size is more than they need. */
    char *record = g_malloc0(type->size + g_variant_get_size(row));
    char *room = record + type->size;

    for (gsize i = 0, count = g_variant_n_children(row); i < count; i++) {
        g_autoptr(GVariant) entry = g_variant_get_child_value(row, i);
        g_autoptr(GVariant) key = g_variant_get_child_value(entry, 0);
        g_autoptr(GVariant) boxed = g_variant_get_child_value(entry, 1);
        g_autoptr(GVariant) value = g_variant_get_variant(boxed);
        const char *name = g_variant_get_string(key, NULL);
        const CroftRowColumn *column = type->columns;

        while (column->name != NULL && !g_str_equal(column->name, name))
            column++;
        if (column->name != NULL)
            set_field(record, column, value, &room);
    }
    return record;
}

gpointer croft_row_decode(const CroftRowType *type, GVariant *row)
{
    g_autoptr(GVariant) taken = row;

    return taken != NULL ? decode(type, taken) : NULL;
}

GPtrArray *croft_rows_decode(const CroftRowType *type, GPtrArray *rows)
{
    g_autoptr(GPtrArray) taken = rows;

    if (taken == NULL)
        return NULL;

    GPtrArray *records = g_ptr_array_new_full(taken->len, g_free);
    for (guint i = 0; i < taken->len; i++)
        g_ptr_array_add(records, decode(type, taken->pdata[i]));
    return records;
}

static const char *text_at(gconstpointer record, const CroftRowColumn *column)
{
    return column->type == CROFT_COLUMN_TEXT ? G_STRUCT_MEMBER(const char *, record, column->offset)
                                             : NULL;
}

GVariant *croft_row_encode(const CroftRowType *type, gconstpointer record)
{
    GVariantBuilder row = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (const CroftRowColumn *column = type->columns; column->name != NULL; column++) {
        gconstpointer field = (const char *)record + column->offset;
        g_autofree char *real =
            column->type == CROFT_COLUMN_REAL ? croft_real_format(*(const double *)field) : NULL;

        if (column->type == CROFT_COLUMN_NUMBER)
            croft_vardict_add_number(&row, column->name, *(const gint64 *)field);
        else if (column->type == CROFT_COLUMN_FLAG)
            croft_vardict_add_number(&row, column->name, *(const gboolean *)field != 0);
        else
            croft_vardict_add_text(&row, column->name,
                                   real != NULL ? real : text_at(record, column));
    }
    return g_variant_builder_end(&row);
}

gpointer croft_row_copy(const CroftRowType *type, gconstpointer record)
{
    gsize size = type->size;

    for (const CroftRowColumn *column = type->columns; column->name != NULL; column++)
        size += text_at(record, column) != NULL ? strlen(text_at(record, column)) + 1 : 0;

    char *copy = memcpy(g_malloc(size), record, type->size);
    char *room = copy + type->size;
    for (const CroftRowColumn *column = type->columns; column->name != NULL; column++) {
        if (text_at(record, column) == NULL)
            continue;
        G_STRUCT_MEMBER(char *, copy, column->offset) = room;
        room = g_stpcpy(room, text_at(record, column)) + 1;
    }
    return copy;
}

GStrv croft_rows_get_texts(GPtrArray *rows, const char *column)
{
    g_autoptr(GPtrArray) taken = rows;
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();

    for (guint i = 0; taken != NULL && i < taken->len; i++)
        g_strv_builder_add(texts, croft_vardict_text(taken->pdata[i], column));
    return taken != NULL ? g_strv_builder_end(texts) : NULL;
}

gint64 croft_row_take_number(GVariant *row, const char *column)
{
    g_autoptr(GVariant) taken = row;

    return taken != NULL ? croft_vardict_number(taken, column) : -1;
}

double croft_row_real(GVariant *row, const char *column)
{
    g_autoptr(GVariant) value = g_variant_lookup_value(row, column, NULL);

    return value != NULL ? get_real(value) : 0;
}

char *croft_real_format(double value)
{
    return g_ascii_dtostr(g_malloc(G_ASCII_DTOSTR_BUF_SIZE), G_ASCII_DTOSTR_BUF_SIZE, value);
}

typedef struct {
    CroftDatabase *records;
    const char *affected;
    const char *change;
    const char *argument;
    GStrv ids;
} Revocation;

static gboolean apply(gpointer data, GError **error)
{
    Revocation *work = data;

    work->ids = croft_rows_get_texts(
        croft_database_query(work->records, error, work->affected, "s", work->argument), "id");
    return work->ids != NULL && croft_database_write(work->records, CROFT_COMMIT_DURABLE, error,
                                                     work->change, "s", work->argument);
}

GStrv croft_rows_revoke(CroftHost *host, const char *affected, const char *change,
                        const char *argument, GError **error)
{
    Revocation work = {host->records, affected, change, argument};

    if (!croft_database_transact(host->records, CROFT_COMMIT_DURABLE, apply, &work, error))
        g_clear_pointer(&work.ids, g_strfreev);
    return work.ids;
}
