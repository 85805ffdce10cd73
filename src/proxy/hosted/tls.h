/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * TLS to an application that serves HTTPS, between buffers. Its certificate is not checked: the
 * connection can lead only to that guest.
 */
#pragma once

#include <poll.h>

#include "common/error.h"

#define CROFT_APP_TLS_HANDSHAKE_SECONDS 60
#define CROFT_APP_TLS_POLLED 2

typedef struct {
    GByteArray *plain_up, *cipher_down; /* the caller appends to these */
    GByteArray *cipher_up, *plain_down; /* and takes from these */
    gboolean is_closed;                 /* the application has said that it sends no more */
} CroftAppTls;

/* Begins the handshake. */
CroftAppTls *croft_app_tls_new(GError **error);
void croft_app_tls_free(CroftAppTls *tls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftAppTls, croft_app_tls_free)

/* Translates what it can without waiting, which after the handshake is everything. */
CROFT_MUST_USE gboolean croft_app_tls_pump(CroftAppTls *tls, GError **error);

/* Sets what to poll for before the next pump. Nothing after the handshake, or for NULL. */
void croft_app_tls_prepare_poll(const CroftAppTls *tls, struct pollfd fds[CROFT_APP_TLS_POLLED]);
