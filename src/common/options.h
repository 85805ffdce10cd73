/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Turns an untrusted a{sv} into checked, typed values. The gateway passes a request's JSON fields
 * on as they are, so these messages are also what a REST client reads.
 */
#pragma once

#include "api/limits.h"
#include "common/error.h"

/* Above every limit that an option has of its own, and checked before any of those. */
#define CROFT_OPTIONS_MAX 128

typedef enum {
    CROFT_OPTION_BOOLEAN,  /* gboolean, from b */
    CROFT_OPTION_INTEGER,  /* gint64, from any whole number */
    CROFT_OPTION_SERIAL,   /* the same, or from its digits, as a cursor has them */
    CROFT_OPTION_BYTES,    /* gint64, from a whole number or a string such as "2G" */
    CROFT_OPTION_SECONDS,  /* GTimeSpan, from any number of seconds or a string such as "5m" */
    CROFT_OPTION_MINUTES,  /* the same, with numbers counting minutes */
    CROFT_OPTION_STRING,   /* const char *, from s */
    CROFT_OPTION_FILENAME, /* const char *, from s or from ay that ends in its only NUL */
    CROFT_OPTION_DATA,     /* GVariant * of type ay or s */
    CROFT_OPTION_MAP,      /* GVariant * of type a{ss} */
    CROFT_OPTION_LIST,     /* GVariant * of type as */
    CROFT_OPTION_WORDS,    /* GVariant * of type s or as */
} CroftOptionType;

typedef struct {
    const char *name;
    CroftOptionType type;
    void *value;     /* left alone when the option is absent */
    gint64 min, max; /* for numbers, in the unit of *value */
} CroftOption;

/* Counts the options and the entries of each, without reading or copying any. */
CROFT_MUST_USE gboolean croft_options_check_size(GVariant *options, GError **error);

/*
 * @known ends with a NULL name; any other option is an error. Strings are borrowed from @options.
 * Variants are lent until this thread calls croft_options_release().
 */
CROFT_MUST_USE gboolean croft_options_parse(GVariant *options, const CroftOption *known,
                                            GError **error);

/* A service does this after each call that it answers. */
void croft_options_release(void);
