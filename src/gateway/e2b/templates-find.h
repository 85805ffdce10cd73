/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds templates among the owner's images and builds. */
#pragma once

#include "gateway/e2b/call.h"
#include "gateway/e2b/templates-names.h"

/* What the call holds lasts as long as it does, and so does everything here. */
typedef struct {
    const char *name;
    GPtrArray *images; /* one for each tag */
    GPtrArray *builds; /* those that are still recorded, oldest first */
} CroftE2bTemplate;

/* Those with a tag, or with a build that has not ended, by name. */
GPtrArray *croft_e2b_list_templates(CroftE2bCall *call, GError **error);
/* It takes call->state. */
const CroftE2bTemplate *croft_e2b_find_template(CroftE2bCall *call, const char *name,
                                                GError **error);

/* The template that an image or a build belongs to, or NULL if it was not made through this API. */
const char *croft_e2b_template_of(CroftE2bCall *call, GVariant *described);
const char *croft_e2b_tag_of(CroftE2bCall *call, GVariant *described);

/* The image for NAME, NAME:TAG or NAME:BUILD, or else any image of that name. It pulls none. */
GVariant *croft_e2b_find_image(CroftE2bCall *call, const char *reference, GError **error);

/* The images' names for @tags, which is "as", as a held "as". @parsed gets the tags themselves. */
GVariant *croft_e2b_name_tags(CroftE2bCall *call, const char *template, GVariant *tags,
                              GVariant **parsed, GError **error);

/* As E2B spells them. The second is a floating string. */
const char *croft_e2b_status_of(CroftE2bCall *call, GVariant *build);
GVariant *croft_e2b_build_id_of(CroftE2bCall *call, GVariant *described, const char *member);
gboolean croft_e2b_has_ended(CroftE2bCall *call, GVariant *build);
