/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A project's folder without what is private in it: ignored files, and git's own credentials. */
#pragma once

#include "common/error.h"

typedef struct CroftProject CroftProject;

/* Asks git what it ignores in @folder, which is absolute and need not be in a repository. */
CroftProject *croft_project_open(const char *folder, GError **error);
void croft_project_free(CroftProject *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftProject, croft_project_free)

/* Copies the rest into the sandbox's folder @to. */
CROFT_MUST_USE gboolean croft_project_upload(CroftProject *project, const char *sandbox,
                                             const char *to, GError **error);

/* A floating "as" with the first of the paths that the upload left out. */
GVariant *croft_project_list_left_out(const CroftProject *project);
