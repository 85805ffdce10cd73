/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What may be a name, an id, a label or a variable. Each check's error states the rule. */
#pragma once

#include "common/error.h"

#define CROFT_ID_LENGTH 20
#define CROFT_NAME_MAX 63
#define CROFT_LABELS_MAX 64
#define CROFT_LABEL_KEY_MAX 128
#define CROFT_LABEL_VALUE_MAX 1024
#define CROFT_VARIABLES_MAX 1024
/* The kernel refuses a longer NAME=value. */
#define CROFT_VARIABLE_BYTES_MAX (128 * 1024 - 1)
#define CROFT_VARIABLES_BYTES_MAX (512 * 1024)
/* An owner's variables with this prefix hold the API keys of coding agents. No sandbox inherits
 * them. */
#define CROFT_LOGIN_PREFIX "CROFT_LOGIN_"
/* The label with the template that a sandbox was made from through E2B's API. */
#define CROFT_E2B_LABEL_TEMPLATE "e2b.template"

/* Random bytes from the kernel. */
void croft_random_bytes(void *bytes, gsize length);
char *croft_random_hex(gsize digits);

/* Ids are lower-case hexadecimal, so they fit unit names, object paths and DNS as they are. */
char *croft_id_new(void);
gboolean croft_id_is_valid(const char *text);

/* A pronounceable name, such as "amber-heron-41". */
char *croft_name_invent(void);

/* A DNS label that cannot be taken for an id. @what is the kind of thing named. */
CROFT_MUST_USE gboolean croft_name_check(const char *what, const char *name, GError **error);

/* Both take a{ss}. */
CROFT_MUST_USE gboolean croft_labels_check(GVariant *labels, GError **error);
CROFT_MUST_USE gboolean croft_variables_check(GVariant *variables, GError **error);

gboolean croft_variable_name_is_valid(const char *name);
