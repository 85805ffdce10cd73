/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The address of a Croft host, with the key and the CA to use for it. */
#pragma once

#include "common/error.h"

/* The profile that always stands for this machine's socket. */
#define CROFT_PROFILE_LOCAL "local"

#define CROFT_URL_BYTES_MAX 2048
#define CROFT_KEY_BYTES_MAX 1024
#define CROFT_CA_BYTES_MAX (1024 * 1024)

typedef struct {
    char *url;     /* NULL for the local socket; never ends in a slash or /api/v1 */
    char *profile; /* NULL if the environment named the host */
    char *key;
    char *ca; /* PEM, trusted in place of the system's; or NULL */
    gboolean allows_cleartext;

    /* The parts of @url. */
    gboolean is_tls;
    char *host; /* an IPv6 address has no brackets */
    guint16 port;
    char *authority;
    char *prefix;
} CroftEndpoint;

/* Without a scheme, @url is https. */
CroftEndpoint *croft_endpoint_new(const char *url, GError **error);
void croft_endpoint_free(CroftEndpoint *endpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftEndpoint, croft_endpoint_free)

/* Drops a byte-order mark and the spaces around @text. An error never quotes it. */
CROFT_MUST_USE gboolean croft_endpoint_set_key(CroftEndpoint *endpoint, const char *text,
                                               GError **error);
CROFT_MUST_USE gboolean croft_endpoint_read_ca(CroftEndpoint *endpoint, const char *path,
                                               GError **error);

/* Decided by the name alone: localhost and its subdomains are never looked up. */
gboolean croft_endpoint_is_loopback(const CroftEndpoint *endpoint);

/* Fails if the key would cross a network in the clear, unless the user allowed that. */
CROFT_MUST_USE gboolean croft_endpoint_check_cleartext(const CroftEndpoint *endpoint,
                                                       GError **error);
