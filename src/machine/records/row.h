/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns the rows of a query into structs. For this folder alone. */
#pragma once

#include "machine/base/host.h"

typedef enum {
    CROFT_COLUMN_TEXT,
    CROFT_COLUMN_NUMBER,
    CROFT_COLUMN_FLAG,
    CROFT_COLUMN_REAL,
} CroftRowColumnType;

typedef struct {
    const char *name;
    CroftRowColumnType type;
    gsize offset;
} CroftRowColumn;

typedef struct {
    gsize size;
    const CroftRowColumn *columns; /* up to a NULL name */
} CroftRowType;

/* clang-format off */
#define CROFT_COLUMN_AS(Type, field, column)                                                       \
    {column,                                                                                       \
     _Generic(((Type *)NULL)->field, const char *: CROFT_COLUMN_TEXT, char *: CROFT_COLUMN_TEXT,   \
              gint64: CROFT_COLUMN_NUMBER, gboolean: CROFT_COLUMN_FLAG, double: CROFT_COLUMN_REAL),\
     offsetof(Type, field)}
#define CROFT_COLUMN(Type, field) CROFT_COLUMN_AS(Type, field, #field)
#define CROFT_ROW_TYPE(name, Type, ...)                                                            \
    static const CroftRowType name = {sizeof(Type), (const CroftRowColumn[]){__VA_ARGS__, {NULL}}}
/* clang-format on */

/* These take the result of croft_database_get() or croft_database_query(), and pass a NULL on. */
gpointer croft_row_decode(const CroftRowType *type, GVariant *row);
GPtrArray *croft_rows_decode(const CroftRowType *type, GPtrArray *rows);
GStrv croft_rows_get_texts(GPtrArray *rows, const char *column);

/* The reverse of croft_row_decode(), for another host: a floating a{sv}. */
GVariant *croft_row_encode(const CroftRowType *type, gconstpointer record);

/* A struct of that type as one block. */
gpointer croft_row_copy(const CroftRowType *type, gconstpointer record);

/* Takes a row, for a column that is never negative. A failed query gives -1. */
gint64 croft_row_take_number(GVariant *row, const char *column);

/* A column that may have a fraction. */
double croft_row_real(GVariant *row, const char *column);

/* @value as the text of a statement's argument, which CAST(? AS REAL) reads back whole. */
char *croft_real_format(double value);

/*
 * Runs @change durably, and returns the ids that @affected selected just before. Each statement has
 * @argument as its one parameter.
 */
GStrv croft_rows_revoke(CroftHost *host, const char *affected, const char *change,
                        const char *argument, GError **error);
