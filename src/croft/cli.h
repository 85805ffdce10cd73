/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What every verb is given, and how it reads its arguments. */
#pragma once

#include <glib/gi18n.h>
#include <stdio.h>

#include "client/http.h"
#include "common/completion.h"

typedef struct CroftCli CroftCli;

typedef gboolean (*CroftVerbFunc)(CroftCli *cli, GError **error);

typedef struct {
    const char *name;
    CroftVerbFunc run;
    const char *usage; /* what follows the name; completion reads its placeholders */
    const char *summary;
    const char *example;
    gboolean runs_command; /* its words follow --, and its status becomes ours */
    gboolean is_hidden;    /* for other programs to run */
} CroftVerb;

struct CroftCli {
    const CroftVerb *verb;
    char **words; /* those after the verb */
    gboolean json;
    gboolean json_by_flag;       /* and not only because the output is no terminal */
    const char *profile;         /* from --profile */
    int status;                  /* for a verb that returns TRUE */
    CroftCompletion *completion; /* if set, croft_cli_parse() completes this and exits */

    /* Set by croft_cli_parse(). */
    GPtrArray *operands;
    char **command; /* NULL without -- */
};

/*
 * Reads the flags of @groups, a NULL-terminated list, and from @min to @max operands. Flags with
 * values are declared as file names: GLib would otherwise refuse non-ASCII text in the C locale.
 */
CROFT_MUST_USE gboolean croft_cli_parse(CroftCli *cli, const GOptionEntry *const *groups, guint min,
                                        guint max, GError **error);

#define CROFT_FLAGS(...) ((const GOptionEntry *const[]){__VA_ARGS__, NULL})

/* NULL if there are not that many. */
const char *croft_cli_operand(const CroftCli *cli, guint index);

/* A new vector of those from @index on. */
char **croft_cli_operands_from(const CroftCli *cli, guint index);

/* Fails with the problem and the verb's usage. */
gboolean croft_cli_fail_usage(const CroftCli *cli, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Fails if the archive @path is "-", and would have to be typed. */
CROFT_MUST_USE gboolean croft_cli_check_archive(const CroftCli *cli, const char *path,
                                                GError **error);
