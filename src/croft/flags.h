/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Flags that several verbs take, and the request fields that flags become. */
#pragma once

#include "croft/cli.h"

/* Each of these adds nothing for a flag that was not given. */
CROFT_MUST_USE gboolean croft_flags_add_text(GVariantDict *body, const char *field,
                                             const char *text, GError **error);
void croft_flags_add_switch(GVariantDict *body, const char *field, gboolean given);
CROFT_MUST_USE gboolean croft_flags_add_count(GVariantDict *body, const char *field,
                                              const char *text, GError **error);
/* A duration, or "off" for 0. @unit is what the field counts. */
CROFT_MUST_USE gboolean croft_flags_add_duration(GVariantDict *body, const char *field,
                                                 const char *text, GTimeSpan unit, GError **error);
CROFT_MUST_USE gboolean croft_flags_add_labels(GVariantDict *body, const char *field, char **pairs,
                                               GError **error);

/* Each word may hold several items, between commas. */
CROFT_MUST_USE gboolean croft_flags_add_list(GVariantDict *body, const char *field, char **words,
                                             GError **error);
/* @mode is open or none. With @allowed, none means nothing but those. */
CROFT_MUST_USE gboolean croft_flags_add_egress(const CroftCli *cli, GVariantDict *body,
                                               const char *mode, char **allowed, GError **error);

/* For a verb whose operands are a sandbox and a duration: sets @field, and returns the sandbox. */
GVariant *croft_flags_set_duration(CroftCli *cli, const char *field, GTimeSpan unit,
                                   GError **error);

CROFT_MUST_USE gboolean croft_flags_parse_port(const CroftCli *cli, const char *text,
                                               gboolean takes_zero, guint16 *port, GError **error);

/* Adds K=V to the K=V,K=V of a query. */
void croft_flags_append_pair(GString *pairs, const char *pair);

/* The query that lists what has all of the K=V @pairs. */
GString *croft_flags_labels_query(char **pairs, GError **error);

/* --size, --cpus, --memory and --disk. */
extern const GOptionEntry croft_flags_size[];
CROFT_MUST_USE gboolean croft_flags_add_size(GVariantDict *body, GError **error);

/* -e and --env-file. */
extern const GOptionEntry croft_flags_env[];
CROFT_MUST_USE gboolean croft_flags_add_env(GVariantDict *body, GError **error);
/* The same, and then @assignments, each as after -e. */
CROFT_MUST_USE gboolean croft_flags_add_env_with(GVariantDict *body, char **assignments,
                                                 GError **error);

/* The other flags of new. The function adds the size and the variables too. */
extern const GOptionEntry croft_flags_create[];
CROFT_MUST_USE gboolean croft_flags_add_create(const CroftCli *cli, GVariantDict *body,
                                               GError **error);
