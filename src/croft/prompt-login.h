/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Agents' keys. Each is one of the owner's variables, under a name that has its provider in it and
 * that no sandbox inherits, and is sent only with that provider's prompts.
 */
#pragma once

#include "croft/agents/provider.h"
#include "croft/cli.h"

/* Reads the key from the user, and saves it. @variable is NULL for the provider's first. */
CROFT_MUST_USE gboolean croft_login_save(const CroftCli *cli, const CroftProvider *provider,
                                         const char *variable, GError **error);

typedef struct {
    const CroftProvider *provider;
    const char *sandbox;
    const char *secret; /* which replaces the login if it is granted; may be NULL */
    gboolean is_forced; /* also in a sandbox that takes none of the owner's variables */
} CroftLoginUse;

/* Adds the login that applies, if any, to a prompt's @variables, as prompt.sh reads it. */
CROFT_MUST_USE gboolean croft_login_add(const CroftLoginUse *use, GVariantDict *variables,
                                        GError **error);
