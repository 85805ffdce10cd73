/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A registered OAuth client. Its id is its registration, encoded, so nothing is stored. Anyone may
 * register anything, so a signature would prove nothing: an id is checked anew at each use.
 */
#pragma once

#include "common/error.h"

#define CROFT_OAUTH_NAME_MAX 100
#define CROFT_OAUTH_REDIRECTS_MAX 8
#define CROFT_OAUTH_CLIENT_ID_MAX 4096

typedef struct {
    char *id;
    char *name; /* perhaps "" */
    char **redirects;
    gboolean refreshes; /* it has registered the grant type refresh_token */
} CroftOauthClient;

CroftOauthClient *croft_oauth_client_new(const char *name, const char *const *redirects,
                                         gboolean refreshes, GError **error);
CroftOauthClient *croft_oauth_client_from_id(const char *id, GError **error);
void croft_oauth_client_free(CroftOauthClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftOauthClient, croft_oauth_client_free)

/* Exactly one that was registered, but for the port of a loopback address (RFC 8252). */
gboolean croft_oauth_client_allows(const CroftOauthClient *client, const char *redirect);

/* Where an allowed @redirect leads, worded for the consent page. */
char *croft_oauth_describe_redirect(const char *redirect);
