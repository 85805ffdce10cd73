/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names of an owner's secrets, and who may use them. croft-proxyd alone keeps the values. */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/records/sandboxes.h"

#define CROFT_SECRETS_MAX 256

typedef struct {
    const char *name;
    const char *upstream;
    const char *header;
    const char *prefix; /* or NULL */
    const char *value;
    gboolean replace;
} CroftSecretSpec;

CROFT_MUST_USE gboolean croft_secret_add(CroftHost *host, gint64 owner, const CroftSecretSpec *spec,
                                         GError **error);
CROFT_MUST_USE gboolean croft_secret_delete(CroftHost *host, gint64 owner, const char *name,
                                            GError **error);

/* A floating a{sv}, and a floating aa{sv}. */
GVariant *croft_secret_describe(CroftHost *host, gint64 owner, const char *name, GError **error);
GVariant *croft_secrets_list(CroftHost *host, gint64 owner, GError **error);

#define CROFT_SECRETS_ASK_GRANTEES "accounts.grantees"
GVariant *croft_secrets_handle_grantees(CroftRemoteCall *call, GError **error);

/* The variable that holds a secret's base URL in a guest, and that URL. */
char *croft_secret_variable(const char *name);
char *croft_secret_url(const char *name);

/* In the transaction that records the sandbox. @names is an as, or NULL. */
CROFT_MUST_USE gboolean croft_grants_add(CroftHost *host, gint64 owner, const char *sandbox,
                                         GVariant *names, GError **error);

/* Returns the grant's id, secret and sandbox, or fails with NOT_FOUND. */
GVariant *croft_grant_find(const CroftSandbox *sandbox, const char *name, GError **error);

/* These change the records alone: see sandbox/grants.h. */
CROFT_MUST_USE gboolean croft_grant_add(CroftHost *host, gint64 owner, const char *sandbox,
                                        const char *name, GError **error);
CROFT_MUST_USE gboolean croft_grant_remove(const CroftSandbox *sandbox, const char *name,
                                           GError **error);
