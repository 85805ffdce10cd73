/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Checks the steps of a template, and turns each into a call of steps.sh. */
#pragma once

#include "common/error.h"

typedef struct {
    char *text;  /* one line, for the log */
    GStrv call;  /* a verb of steps.sh, and its arguments */
    char *user;  /* or NULL for the one that the steps have chosen */
    char *files; /* the hash of what COPY copies, or NULL */
    gboolean force;
    gboolean sets_defaults; /* it changes image.env. That is quick, so it is not cached */
} CroftStep;

void croft_step_free(CroftStep *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftStep, croft_step_free)

/* @steps is a(sassb): each one's type, arguments, files' hash and whether it is forced. */
GPtrArray *croft_steps_parse(GVariant *steps, GError **error);

/* What every build does before the user's steps, and after them. The commands may be NULL. */
CroftStep *croft_step_new_begin(gboolean from_template);
CroftStep *croft_step_new_finish(const char *start, const char *ready, GError **error);

/* The key in the cache for what @step makes of the disk that has the key @before. */
char *croft_step_key(const CroftStep *step, const char *before);

CROFT_MUST_USE gboolean croft_files_hash_check(const char *hash, GError **error);

/* @text for a shell's double quotes, in which $NAME and ${...} alone then have a meaning. */
char *croft_step_escape(const char *text);
