/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a caller may do, whichever endpoint they used. */
#pragma once

#include "api/names.h"
#include "machine/records/sandboxes.h"

/* The "traits" of a method in the API's description. */
typedef enum {
    CROFT_TRAIT_RESTRICTED = 1 << 0, /* open to a key that is restricted to one sandbox */
    CROFT_TRAIT_GUEST = 1 << 1,      /* open to a guest about itself, whatever the scope */
    CROFT_TRAIT_DERIVED = 1 << 2,    /* open to a derived key */
    CROFT_TRAIT_MCP = 1 << 3, /* open to an MCP client; reach.c must check all that it names */
    CROFT_TRAIT_ACTS_AS_GUEST = 1 << 4,  /* gives the caller the guest's rights */
    CROFT_TRAIT_NAMES_SNAPSHOT = 1 << 5, /* in its first argument, or in the option "snapshot" */
    CROFT_TRAIT_CREATES = 1 << 6,        /* makes sandboxes */
} CroftTrait;

typedef struct {
    const char *method;
    guint scopes;
    guint traits;
} CroftMethodRights;

/* Generated. It ends with a NULL method. No key or guest may call one that it does not list. */
extern const CroftMethodRights croft_method_rights[];

gboolean croft_method_has_trait(const char *method, CroftTrait trait);

#define CROFT_AUDIENCE_MCP "mcp"

/* An id that does not apply is empty. A Unix user has neither @key nor @guest. */
typedef struct {
    CroftOwner owner;
    gboolean owner_is_root;
    guint scopes;
    gboolean isolated;
    gboolean only_mcp;
    gboolean all_sandboxes;  /* also at /mcp */
    gboolean is_derived;     /* an access token, which is for commands and files alone */
    gint64 expires_at;       /* or 0 */
    gint64 token_expires_at; /* of the OAuth token that stood for the key, or 0 */
    char key[CROFT_ID_LENGTH + 1];
    char guest[CROFT_ID_LENGTH + 1]; /* the sandbox from which the call came */
} CroftRights;

/* Adds the scopes that those imply. */
CROFT_MUST_USE gboolean croft_scopes_parse(const char *const *names, guint *scopes, GError **error);
GStrv croft_scopes_list(guint scopes);

CROFT_MUST_USE gboolean croft_rights_for_user(CroftHost *host, uid_t uid, CroftRights *rights,
                                              GError **error);
void croft_rights_for_guest(const CroftSandbox *sandbox, CroftRights *rights);

/* Whether they are all of the owner's rights, with no expiry. */
gboolean croft_rights_are_unrestricted(const CroftRights *rights);

/* What a call is about. */
typedef struct {
    const char *method;
    const CroftSandbox *sandbox; /* the object called, or NULL */
    const char *name;            /* the first argument, if it is a string */
    GVariant *options;
} CroftAccessRequest;

/* Checks what a key or a guest may do. For Unix users, polkit has decided. */
CROFT_MUST_USE gboolean croft_rights_check(CroftHost *host, const CroftRights *rights,
                                           const CroftAccessRequest *attempt, GError **error);

/* Whether what the call makes must be made isolated. */
gboolean croft_rights_force_isolation(const CroftRights *rights, const CroftAccessRequest *attempt);

/* A floating a{sv}. */
GVariant *croft_rights_describe(CroftHost *host, const CroftRights *rights, GError **error);
