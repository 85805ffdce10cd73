/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The answer to "PROGRAM --complete WORD...", whose last word is the one being typed. It is worked
 * out from the tables that parse a command line, so the scripts in completion/ know no verb or
 * flag.
 *
 * Each line is a word, with a tab and a description if it has one, or else ":files", which asks
 * the shell for its own file names.
 */
#pragma once

#include <glib.h>

#define CROFT_COMPLETION_FLAG "--complete"
#define CROFT_COMPLETION_SECONDS_MAX 2

typedef struct CroftCompletion CroftCompletion;

struct CroftCompletion {
    /* Offers the names that a placeholder of a usage, such as SANDBOX, stands for. */
    void (*offer_names)(CroftCompletion *completion, const char *placeholder);
    char **words; /* those after the verb, with the one being typed */

    /* These go around each name. */
    const char *prefix, *suffix;
};

/* Starts a timer that ends the process silently if a host is slow. */
void croft_completion_begin(void);

/* Prints @name if it fits the last word, and holds nothing that a shell or a terminal acts on. */
void croft_completion_offer(const CroftCompletion *completion, const char *name,
                            const char *description);

/* Offers the string @field of each a{sv} in the list @rows, described by @detail. */
void croft_completion_offer_rows(const CroftCompletion *completion, GVariant *rows,
                                 const char *field, const char *detail);

void croft_completion_offer_files(void);

/*
 * Offers flags, a flag's values, or the operand that @usage has at this position. @groups ends with
 * NULL. In a usage, words in lower case stand for themselves.
 */
void croft_completion_offer_arguments(CroftCompletion *completion, const char *usage,
                                      const GOptionEntry *const *groups);
