/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keys, of which only a hash is kept. */
#pragma once

#include "machine/records/owners.h"

typedef struct {
    const char *id;
    gint64 owner;
    const char *hash;
    const char *name;
    const char *scopes; /* their names, with a space between */
    gboolean isolated;
    const char *sandbox; /* to which it is restricted */
    const char *ssh_key;
    const char *audience;
    gboolean all_sandboxes; /* also at /mcp */
    const char *parent;     /* the key that made it */
    gint64 generation;
    gboolean of_member;  /* its owner was in the group croft when it was made */
    const char *voucher; /* the instance on which it was; NULL is this one */
    const char *signer; /* the secret of its tokens, which goes where it goes; NULL is the host's */
    gint64 created_at;
    gint64 expires_at;

    /* These are not given to croft_records_add_key(). */
    gint64 last_used;
    gint64 refreshes; /* of its OAuth tokens */
    gint64 refreshed_at;
    const char *owner_name;
    gint64 uid; /* as in CroftOwnerRecord */
    gboolean of_root;
    gboolean is_vouched_here;
    gboolean is_barred;  /* its voucher has said that the owner has left the group */
    const char *cluster; /* the last that had it */
} CroftKeyRecord;

/* Which keys a caller may see. */
typedef struct {
    const CroftOwner *owner;
    const char *key;   /* the caller's own, or empty */
    gboolean sees_all; /* of the owner's; if not, only its own and those made with it */
} CroftKeyViewer;

CroftKeyRecord *croft_records_get_key(CroftHost *host, const char *id, GError **error);

/* Oldest first, without those that expired before that time. */
GPtrArray *croft_records_list_keys(CroftHost *host, const CroftKeyViewer *viewer,
                                   gint64 expired_before, GError **error);

/* These two return a count, or -1. The first is 1 or 0, and root sees every owner's. */
gint64 croft_records_count_visible_key(CroftHost *host, const CroftKeyViewer *viewer,
                                       const char *id, GError **error);
gint64 croft_records_count_live_keys(CroftHost *host, gint64 owner, GError **error);

/* The ids of those that expired after @from, up to and with @to. */
GStrv croft_records_list_expired_keys(CroftHost *host, gint64 from, gint64 to, GError **error);

/* The ids of all, or of those that are restricted to a @sandbox. */
GStrv croft_records_list_key_ids(CroftHost *host, GError **error);
GStrv croft_records_list_restricted_keys(CroftHost *host, const char *sandbox, GError **error);

/* The ids of up to @most of the owner's that expired before that time. */
GStrv croft_records_list_stale_keys(CroftHost *host, gint64 owner, gint64 expired_before, int most,
                                    GError **error);

/* Its name in shared.h, or an empty one if there is no such key. */
char *croft_records_get_key_path(CroftHost *host, const char *id, GError **error);

/* In a transaction. An empty sandbox or parent is none. */
CROFT_MUST_USE gboolean croft_records_add_key(CroftHost *host, const CroftKeyRecord *key,
                                              GError **error);

CROFT_MUST_USE gboolean croft_records_touch_key(CroftHost *host, const char *id, GError **error);
CROFT_MUST_USE gboolean croft_records_note_refresh(CroftHost *host, const char *id,
                                                   gint64 refreshes, GError **error);

/* Returns its id, and those of the keys that were made with it, which go too. */
GStrv croft_records_delete_key(CroftHost *host, const char *id, GError **error);

CROFT_MUST_USE gboolean croft_records_prune_keys(CroftHost *host, gint64 expired_before,
                                                 GError **error);

/* Keys of version 4 lack of_member. These list one such key of each owner, and fill it in. */
GPtrArray *croft_records_list_unchecked_keys(CroftHost *host, GError **error);
CROFT_MUST_USE gboolean croft_records_set_membership(CroftHost *host, gint64 owner,
                                                     gboolean is_member, GError **error);

/* One key of each owner for whose membership this host vouches, and what it says of that. */
GPtrArray *croft_records_list_vouched_keys(CroftHost *host, GError **error);
CROFT_MUST_USE gboolean croft_records_set_barred(CroftHost *host, gint64 owner, gboolean is_barred,
                                                 GError **error);

/* A floating a{sv} from the ids of the owner's keys to their last use, and the way back. */
GVariant *croft_records_get_key_uses(CroftHost *host, gint64 owner, GError **error);
CROFT_MUST_USE gboolean croft_records_add_key_uses(CroftHost *host, GVariant *uses, GError **error);

/*
 * Departures are the sandboxes with keys that are not here, and may be nowhere. In a cluster a
 * deletion adds one. A NULL @sandbox adds all that are not here.
 */
GStrv croft_records_list_departures(CroftHost *host, GError **error);
CROFT_MUST_USE gboolean croft_records_add_departure(CroftHost *host, const char *sandbox,
                                                    GError **error);
CROFT_MUST_USE gboolean croft_records_delete_departure(CroftHost *host, const char *sandbox,
                                                       GError **error);

/* For a host that goes on alone. Returns their ids. */
GStrv croft_records_delete_keys_of_absent(CroftHost *host, GError **error);
