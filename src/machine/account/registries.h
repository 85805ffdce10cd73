/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An owner's logins to registries. Only a build's sandbox is ever given a password. */
#pragma once

#include "machine/records/owners.h"
#include "machine/records/registries.h"

/* Returns a floating description. */
GVariant *croft_registry_login(CroftHost *host, gint64 owner, const char *registry,
                               const char *username, const char *password, GError **error);

CROFT_MUST_USE gboolean croft_registry_logout(CroftHost *host, gint64 owner, const char *registry,
                                              GError **error);

/* A floating aa{sv}. */
GVariant *croft_registries_describe(CroftHost *host, gint64 owner, GError **error);

CROFT_MUST_USE gboolean croft_registry_check_login(const char *username, const char *password,
                                                   GError **error);

/*
 * The text of an auth.json: with the login for @registry or, for NULL, with all. An MCP client gets
 * none, or it could read every private image of its owner's.
 */
char *croft_registries_format(CroftHost *host, const CroftOwner *owner, const char *registry,
                              GError **error);

/* The same for one login that is not stored. */
char *croft_registry_format(const CroftRegistryLogin *login);
