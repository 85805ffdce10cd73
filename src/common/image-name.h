/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An image's name is a reference as Docker writes it: [HOST[:PORT]/]PATH[:TAG][@DIGEST]. */
#pragma once

#include "common/error.h"

CROFT_MUST_USE gboolean croft_image_name_check(const char *name, GError **error);

/* The same for names that mean one image, such as python and docker.io/library/python:latest. */
char *croft_image_name_key(const char *name);

/* Whether it has a tag, a digest or a slash. A bare word may be a mistake for a local name. */
gboolean croft_image_name_is_remote(const char *name);

/* The host and port of its registry. */
char *croft_image_name_registry(const char *name);

/* A registry as croft_image_name_registry() spells it. @text may be a URL, as Docker allows. */
char *croft_registry_parse(const char *text, GError **error);
