/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The token with which a host joins: croft1_ADDRESS_PIN_SECRET. */
#pragma once

#include "common/error.h"

#define CROFT_JOIN_PIN_DIGITS 64
#define CROFT_JOIN_SECRET_DIGITS 32

typedef struct {
    char *address; /* of the host that made it */
    char *pin;     /* of the cluster's authority */
    char *secret;
} CroftJoinToken;

char *croft_join_token_format(const CroftJoinToken *token);

/* It ignores the blanks, line breaks and quotes that pasting adds. An error quotes nothing. */
CroftJoinToken *croft_join_token_parse(const char *text, GError **error);
void croft_join_token_free(CroftJoinToken *token);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftJoinToken, croft_join_token_free)
