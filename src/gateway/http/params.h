/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A request's fields, from its query and its JSON body, in the types that D-Bus options have.
 * What a route does not take out goes to croft-machined, which checks the values.
 */
#pragma once

#include "api/limits.h"
#include "common/options.h"

/* A query has no types, so a field says how its text is read. */
typedef enum {
    CROFT_QUERY_TEXT,
    CROFT_QUERY_FILENAME,
    CROFT_QUERY_LABELS,
    CROFT_QUERY_MODE,
    CROFT_QUERY_INTEGER,
    CROFT_QUERY_BOOLEAN,
} CroftQueryType;

/* A field that a client may give. A list of them ends with a NULL name. */
typedef struct {
    const char *name;
    CroftQueryType query_type;
} CroftParam;

extern const CroftParam croft_params_none[];

CROFT_MUST_USE gboolean croft_params_read_query(GVariantDict *fields, const CroftParam *known,
                                                const char *query, GError **error);

/* A null is the same as a field left out, unless @null_is_error. */
CROFT_MUST_USE gboolean croft_params_read_json(GVariantDict *fields, const CroftParam *known,
                                               const char *text, gsize length,
                                               gboolean null_is_error, GError **error);

/* Removes a field and returns its value, or NULL. */
GVariant *croft_params_take(GVariantDict *fields, const char *name);

/* These leave the value alone if the field is absent. */
CROFT_MUST_USE gboolean croft_params_take_string(GVariantDict *fields, const char *name,
                                                 char **value, GError **error);
CROFT_MUST_USE gboolean croft_params_take_boolean(GVariantDict *fields, const char *name,
                                                  gboolean *value, GError **error);
CROFT_MUST_USE gboolean croft_params_take_integer(GVariantDict *fields, const char *name,
                                                  gint64 min, gint64 max, gint64 *value,
                                                  GError **error);
/* "signal": a name or a number. */
CROFT_MUST_USE gboolean croft_params_take_signal(GVariantDict *fields, int *number, GError **error);
/* "utf8" or "base64". */
CROFT_MUST_USE gboolean croft_params_take_encoding(GVariantDict *fields, const char *name,
                                                   gboolean *is_base64, GError **error);

/* Returns all the fields as an a{sv}, not floating, and leaves none. */
GVariant *croft_params_take_all(GVariantDict *fields);
/* The same, but leaves them. */
GVariant *croft_params_peek_all(GVariantDict *fields);

/* A floating copy of the a{sv} @object that lacks @name. */
GVariant *croft_params_without(GVariant *object, const char *name);

/* Fails if a field is left. */
CROFT_MUST_USE gboolean croft_params_check_none(GVariantDict *fields, GError **error);
