/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The rows of an owner's that every host of a cluster has a copy of, as JSON objects. */
#pragma once

#include "machine/base/host.h"

typedef enum {
    CROFT_SHARED_OWNER,     /* with the limits */
    CROFT_SHARED_KEY,       /* named by its ancestors' ids and its own, with a dot between */
    CROFT_SHARED_VARIABLES, /* all of them, in the member "variables" */
    CROFT_SHARED_SECRET,    /* without its value */
    CROFT_SHARED_LOGIN,
    CROFT_SHARED_SPENDING, /* named by the instance that spent it */
    CROFT_SHARED_NOTICE,   /* named by the type of its event */
    CROFT_N_SHARED
} CroftSharedKind;

/* The name of the row of a kind of which an owner has one. */
#define CROFT_SHARED_ONLY "all"

const char *croft_shared_kind_name(CroftSharedKind kind);

typedef struct {
    gint64 owner;
    const char *owner_name;
    const char *name;
} CroftSharedName;

/* Every owner's, by name. */
GPtrArray *croft_records_list_shared(CroftHost *host, CroftSharedKind kind, GError **error);

/* Sets *@value to an a{sv} without the NULL columns, or to NULL if there is no such row. */
CROFT_MUST_USE gboolean croft_records_get_shared(CroftHost *host, CroftSharedKind kind,
                                                 gint64 owner, const char *name, GVariant **value,
                                                 GError **error);

/* Where a row came from. */
typedef struct {
    const char *cluster; /* tells it from other clusters */
    gint64 revision;
} CroftSharedSource;

/* These two belong in a transaction. The second adds the keys and grants that go to @revoked. */
CROFT_MUST_USE gboolean croft_records_put_shared(CroftHost *host, CroftSharedKind kind,
                                                 gint64 owner, const char *name, GVariant *value,
                                                 const CroftSharedSource *source, GError **error);
CROFT_MUST_USE gboolean croft_records_delete_shared(CroftHost *host, CroftSharedKind kind,
                                                    gint64 owner, const char *name,
                                                    GStrvBuilder *revoked, GError **error);

/* The revision in etcd of the last change to @owner's rows or, for 0, to anyone's; or -1. */
gint64 croft_records_get_shared_revision(CroftHost *host, gint64 owner, GError **error);
CROFT_MUST_USE gboolean croft_records_set_shared_revision(CroftHost *host, gint64 revision,
                                                          GError **error);

/* Before a join: forgets what held only in an earlier cluster, such as revisions and slices. */
CROFT_MUST_USE gboolean croft_records_reset_shared(CroftHost *host, GError **error);
