/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls builder.sh in a build's sandbox. Its top lists the verbs, and what each answers. */
#pragma once

#include "machine/image/exec.h"
#include "machine/image/spool.h"

typedef struct {
    const char *const *arguments; /* the verb first */
    CroftInputFunc input;         /* or NULL */
    gpointer input_data;
    CroftSpoolFile *archive; /* for the verb that writes one; or NULL */
} CroftScriptCall;

/*
 * Sets *@answer, unless @answer is NULL, to the last object that was not progress, or to an empty
 * one. That is so also if the script fails, but it stays NULL if the script did not end.
 */
CROFT_MUST_USE gboolean croft_script_call(CroftBuild *build, const CroftScriptCall *call,
                                          GVariant **answer, GError **error);

/* A verb without arguments or an answer. @input may be NULL. */
CROFT_MUST_USE gboolean croft_script_do(CroftBuild *build, const char *verb, const char *input,
                                        GError **error);
