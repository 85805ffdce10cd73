/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which files a .dockerignore leaves out of a build's context, as "docker build" decides it. */
#pragma once

#include "common/error.h"

#define CROFT_DOCKERIGNORE_BYTES_MAX (1024 * 1024)

typedef struct CroftDockerignore CroftDockerignore;

/* How far the patterns have matched the path of a folder. */
typedef struct CroftDockerignoreFolder CroftDockerignoreFolder;

/* @text is UTF-8. An error starts with "line N". */
CroftDockerignore *croft_dockerignore_parse(const char *text, GError **error);
void croft_dockerignore_free(CroftDockerignore *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftDockerignore, croft_dockerignore_free)

/* The context's own folder. @rules must outlive it, and those below it. */
CroftDockerignoreFolder *croft_dockerignore_top(CroftDockerignore *rules);
void croft_dockerignore_folder_free(CroftDockerignoreFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftDockerignoreFolder, croft_dockerignore_folder_free)

/*
 * Whether the entry @name of @folder is left out. @below is set to that entry as a folder, or to
 * NULL if it is left out with all that could be in it.
 */
gboolean croft_dockerignore_excludes(const CroftDockerignoreFolder *folder, const char *name,
                                     CroftDockerignoreFolder **below);
