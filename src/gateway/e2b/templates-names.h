/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * E2B's names for templates, tags and builds. Each tag of a template is one image of the owner's:
 * NAME:TAG, or NAME alone for the tag "default". A template's id is its name.
 */
#pragma once

#include "common/error.h"

#define CROFT_E2B_DEFAULT_TAG "default"
/* The host's default image. */
#define CROFT_E2B_BASE_TEMPLATE "base"

typedef struct {
    char *template;
    char *tag; /* or NULL */
} CroftE2bName;

void croft_e2b_name_clear(CroftE2bName *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftE2bName, croft_e2b_name_clear)

/* NAME or NAME:TAG. As at E2B, capitals do not count. */
CROFT_MUST_USE gboolean croft_e2b_name_parse(CroftE2bName *name, const char *text, GError **error);
char *croft_e2b_tag_parse(const char *text, GError **error);

/* A NULL @tag is the default. */
char *croft_e2b_image_name(const char *template, const char *tag);
/* The reverse, or NULL if @image is no tag of @template. */
const char *croft_e2b_image_tag(const char *image, const char *template);

/* The SDKs take a build's id for a UUID. The second gives NULL for any that is not one of ours. */
char *croft_e2b_build_id_format(const char *id);
char *croft_e2b_build_id_parse(const char *uuid);
