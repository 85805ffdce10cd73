/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tables for a terminal, and JSON for anything else. */
#pragma once

#include "common/error.h"

typedef enum {
    CROFTCTL_TEXT,
    CROFTCTL_NUMBER,
    CROFTCTL_BYTES,
    CROFTCTL_FLAG,
} CroftctlCell;

typedef struct {
    const char *title; /* marked with N_() */
    const char *field;
    CroftctlCell cell;
} CroftctlColumn;

/* Set by --json. */
extern gboolean croftctl_json_wanted;

gboolean croftctl_prints_json(void);

/* Prints the a{sv} @object, with "type" in front. */
void croftctl_print_object(const char *type, GVariant *object);

/* Prints {"type": @type, @type: @list}. */
void croftctl_print_list(const char *type, GVariant *list);

/* @columns ends with a NULL title, and @rows is aa{sv}. */
void croftctl_print_table(const CroftctlColumn *columns, GVariant *rows);

/* Tells a person at a terminal what is taking time. */
void croftctl_print_progress(const char *text);

void croftctl_print_error(const GError *error);

/* A field of an a{sv} as a table shows it; empty if it is absent. */
char *croftctl_format_field(GVariant *object, const char *field, CroftctlCell cell);
