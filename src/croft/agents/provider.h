/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How to run one coding agent: a file NAME.provider, which croft-provider(5) describes. */
#pragma once

#include "common/error.h"

#define CROFT_PROVIDER_BYTES_MAX (32 << 10)

typedef struct {
    char *name, *program, *package;
    char *start, *resume; /* shell commands; the second may be NULL */
    char *secret, *url;   /* both may be NULL */
    GStrv login, shown;
} CroftProvider;

/* The user's own comes before the administrator's, and that before ours. */
CroftProvider *croft_provider_find(const char *name, GError **error);
CroftProvider *croft_provider_load(const char *name, const char *path, GError **error);
void croft_provider_free(CroftProvider *provider);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftProvider, croft_provider_free)

/* Sorted; the second has commas between them. */
char **croft_provider_names(void);
char *croft_providers_list(void);

/* What a person wants to see of a line of the agent's output, in whole lines. It may be empty. */
GString *croft_provider_render(const CroftProvider *provider, const char *line, gsize length);
