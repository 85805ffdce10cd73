/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What croft prints: JSON for programs, and for people text that cannot control their terminal. */
#pragma once

#include "croft/cli.h"

typedef struct {
    const char *heading;
    const char *field;
    gboolean is_optional; /* left out if it is the same in all rows, unless that is "yes" */
} CroftColumn;

/* Text for one line: controls, direction overrides and what is not UTF-8 become escapes. */
char *croft_output_safe(const char *text);

/* The same for a console's bytes, keeping lines and tabs, and dropping colours. */
char *croft_output_safe_console(const char *bytes, gsize length);

/* One line: the a{sv} @object with "type" in front. A floating @object is consumed. */
void croft_output_json(const char *type, GVariant *object);

/* Prints the error, and returns the exit status that goes with it. */
int croft_output_error(const CroftCli *cli, GError *error);

/* A line for a person, made safe. */
void croft_output_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* {"type": @type, @field: @name}, or else "@done @name". */
void croft_output_done(const CroftCli *cli, const char *type, const char *field, const char *name,
                       const char *done);

/* The objects of the list that @answer has under @field. */
GPtrArray *croft_output_rows(GVariant *answer, const char *field);

/* An answer's string field, or "". */
const char *croft_output_text(GVariant *object, const char *name);
gboolean croft_output_flag(GVariant *object, const char *name);

/* Any field as a person reads it, made safe; "" if it is absent. */
char *croft_output_field(GVariant *object, const char *field);

/* JSON, or else a line that tells the sandbox's state. */
void croft_output_sandbox(const CroftCli *cli, const char *type, GVariant *sandbox);

/* JSON, or else a line that tells how to use an image that was just made. */
void croft_output_image(const CroftCli *cli, GVariant *image);

/* JSON, or else every field on a line of its own. */
void croft_output_object(const CroftCli *cli, const char *type, GVariant *object);

/* JSON, or else a table of the list that @answer has under @type. @columns ends with NULLs. */
void croft_output_list(const CroftCli *cli, const char *type, GVariant *answer,
                       const CroftColumn *columns);

/* On a terminal these ask, and fail unless the answer is yes. */
CROFT_MUST_USE gboolean croft_output_confirm(const CroftCli *cli, const char *question,
                                             GError **error);
CROFT_MUST_USE gboolean croft_output_confirm_deletion(const CroftCli *cli, const char *what,
                                                      GError **error);
