/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * JSON (RFC 8259) to and from GVariant, so that one value serves HTTP, D-Bus and the command line.
 *
 *   object  a{sv}      string  s, or ay if it holds a NUL      true, false  b
 *   array   av         number  x if whole and in range, or d   null         mv
 */
#pragma once

#include "api/limits.h"
#include "common/error.h"

#define CROFT_JSON_BYTES_MAX (64 * 1024 * 1024)

/*
 * Takes exactly one document in UTF-8, after an optional byte-order mark. A value costs far more
 * memory than its text, so the caller bounds their number with @values_max. A repeated name is an
 * error. The result is not floating.
 */
GVariant *croft_json_parse(const char *text, gsize length, guint values_max, GError **error);

/* How many members its objects have together, if it is a document. This takes no memory. */
gsize croft_json_count_members(const char *text, gsize length);

/*
 * Appends @value, of any type, on one line; a floating reference is consumed. Dictionaries with
 * string keys become objects and ay a string. What is not UTF-8 becomes U+FFFD and what is not
 * finite null. Every control character is escaped, so the result is safe to show on a terminal.
 */
void croft_json_append(GString *json, GVariant *value);
void croft_json_append_string(GString *json, const char *bytes, gsize length);

/* The same, as a new string. */
char *croft_json_format(GVariant *value);

/* For a user's data, in which 1.0 must not become the integer 1. */
void croft_json_append_data(GString *json, GVariant *value);

/* A floating copy of the a{sv} @object, or of none if NULL, with @name and @value in front. */
GVariant *croft_json_object_prepend(GVariant *object, const char *name, GVariant *value);
