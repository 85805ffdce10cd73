/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The hosts that the user has logged in to, kept in ~/.config/croft/profiles. */
#pragma once

#include "client/endpoint.h"

#define CROFT_PROFILE_NAME_MAX 128

typedef struct CroftProfiles CroftProfiles;

/* The path of a file in ~/.config/croft; with NULL, the folder. */
char *croft_profiles_path(const char *name);

/* Makes that folder, and returns it locked against other changes, or -1. */
int croft_profiles_lock_folder(GError **error);

/* A missing file is an empty list. */
CroftProfiles *croft_profiles_load(GError **error);

/* The same, for croft_profiles_save(): it holds the lock until it is freed. */
CroftProfiles *croft_profiles_edit(GError **error);
CROFT_MUST_USE gboolean croft_profiles_save(CroftProfiles *profiles, GError **error);

void croft_profiles_free(CroftProfiles *profiles);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftProfiles, croft_profiles_free)

CROFT_MUST_USE gboolean croft_profiles_check_name(const char *name, GError **error);

/* The first is always the local one. */
char **croft_profiles_names(const CroftProfiles *profiles);
const char *croft_profiles_default(const CroftProfiles *profiles);

/* The name of a profile with this URL, preferring the default; or NULL. */
char *croft_profiles_find(const CroftProfiles *profiles, const char *url);

/* For the local one, @profiles may be NULL. */
CroftEndpoint *croft_profiles_get(const CroftProfiles *profiles, const char *name, GError **error);

void croft_profiles_put(CroftProfiles *profiles, const CroftEndpoint *endpoint);
CROFT_MUST_USE gboolean croft_profiles_set_default(CroftProfiles *profiles, const char *name,
                                                   GError **error);
/* Removing the default makes the local profile the default. */
CROFT_MUST_USE gboolean croft_profiles_remove(CroftProfiles *profiles, const char *name,
                                              GError **error);
