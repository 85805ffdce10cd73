/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Reads the members of nested objects, from JSON or from the bus. A member that is absent or null,
 * or whose object is NULL, gives NULL or the fallback. One of the wrong type does too, and the
 * first such error is kept for croft_members_check(). What is returned lasts as long as the reader.
 */
#pragma once

#include "common/error.h"

typedef struct {
    GPtrArray *held;
    GError *error;
} CroftMembers;

void croft_members_clear(CroftMembers *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftMembers, croft_members_clear)

CROFT_MUST_USE gboolean croft_members_check(CroftMembers *reader, GError **error);

/* Takes over a full or floating reference, or NULL, and returns it. */
GVariant *croft_members_hold(CroftMembers *reader, GVariant *value);

GVariant *croft_members_any(CroftMembers *reader, GVariant *object, const char *name);
GVariant *croft_members_object(CroftMembers *reader, GVariant *object, const char *name);
GVariant *croft_members_array(CroftMembers *reader, GVariant *object, const char *name);
const char *croft_members_text(CroftMembers *reader, GVariant *object, const char *name);
/* The same, but its absence is an error too. */
const char *croft_members_need_text(CroftMembers *reader, GVariant *object, const char *name);
gboolean croft_members_flag(CroftMembers *reader, GVariant *object, const char *name,
                            gboolean fallback);
gint64 croft_members_integer(CroftMembers *reader, GVariant *object, const char *name, gint64 min,
                             gint64 max, gint64 fallback);
double croft_members_number(CroftMembers *reader, GVariant *object, const char *name);

/* An array of strings as "as", and an object of strings as "a{ss}". */
GVariant *croft_members_strings(CroftMembers *reader, GVariant *object, const char *name);
GVariant *croft_members_map(CroftMembers *reader, GVariant *object, const char *name);

/* An array's length, which is 0 for NULL, and one of its items. */
gsize croft_members_count(GVariant *array);
GVariant *croft_members_item(CroftMembers *reader, GVariant *array, gsize index);
