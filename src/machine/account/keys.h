/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keys. One is "croft_ID_SECRET", and only its hash is recorded. A derived one is
 * "croft_ID_SANDBOX_HMAC": that key, for one sandbox's commands and files, with no record of its
 * own.
 */
#pragma once

#include "api/limits.h"
#include "machine/account/rights.h"

#define CROFT_KEYS_MAX 10000
#define CROFT_KEY_GENERATIONS_MAX 16
#define CROFT_KEY_NAME_MAX 200
#define CROFT_KEY_LISTED_AFTER_EXPIRY (7 * G_TIME_SPAN_DAY)

/* A field that is NULL, 0 or FALSE is inherited from the maker. */
typedef struct {
    const char *name;
    guint scopes;
    const char *sandbox; /* a name or an id */
    gboolean isolated;
    GTimeSpan life;
    const char *ssh_key;
    const char *audience;
    gboolean all_sandboxes; /* at /mcp; this one is not inherited */
} CroftKeySpec;

/* @audience is where the key was shown, or NULL for the API. Fails with UNAUTHORIZED. */
CROFT_MUST_USE gboolean croft_key_authenticate(CroftHost *host, const char *key,
                                               const char *audience, CroftRights *rights,
                                               GError **error);

/*
 * A gateway begins each request with DescribeCaller, which makes this check. The request's other
 * calls take an access token for a while after it has expired, so that it is not left half done.
 */
CROFT_MUST_USE gboolean croft_key_check_token(const CroftRights *rights, GError **error);

/* A floating a{sv}, with the key itself. */
GVariant *croft_key_create(CroftHost *host, const CroftRights *maker, const CroftKeySpec *spec,
                           GError **error);
char *croft_key_derive(CroftHost *host, const CroftRights *rights, const char *sandbox,
                       GError **error);
/* The same for the key @id, whose record has that @signer. */
char *croft_key_make_derived(CroftHost *host, const char *signer, const char *id,
                             const char *sandbox);

/* A floating aa{sv}. */
GVariant *croft_keys_list(CroftHost *host, const CroftRights *rights, GError **error);
CROFT_MUST_USE gboolean croft_key_revoke(CroftHost *host, const CroftRights *rights, const char *id,
                                         GError **error);

/* The public key that sshd is to let in: the one that the caller's key is for, or else @offered. */
char *croft_key_choose_ssh_key(CroftHost *host, const CroftRights *rights, const char *offered,
                               GError **error);

/*
 * Announces keys as they expire, and all of them when the host loses touch with its cluster.
 * Returns the id of a source in the default main context.
 */
guint croft_keys_watch(CroftHost *host);

/* Records, for keys that lack it, whether their owner is in the group croft. */
CROFT_MUST_USE gboolean croft_keys_note_members(CroftHost *host, GError **error);
