/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Builds a template of E2B's: steps that run one by one in the build's sandbox, with a cache. */
#pragma once

#include "machine/image/build.h"

typedef struct {
    GVariant *steps; /* see steps-parse.h */
    /* At most one of these two. The rest may be NULL as well. */
    const char *image;
    const char *reference;
    const char *username;
    const char *password;
    const char *start_command;
    const char *ready_command;
    gboolean no_cache;
} CroftStepsRequest;

/* Records a build that waits for its steps. Of @size it takes cpus and memory, which may be 0. */
CroftBuild *croft_steps_prepare(CroftHost *host, const CroftOwner *owner, const char *template,
                                const char *const *names, const CroftSize *size, GError **error);

CROFT_MUST_USE gboolean croft_steps_start(CroftBuild *build, const CroftStepsRequest *request,
                                          GError **error);
