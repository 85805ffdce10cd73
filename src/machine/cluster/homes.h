/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The directory's entries in etcd. Each is stored three times: by id, by name and by host. */
#pragma once

#include "etcd/etcd.h"

#define CROFT_KIND_SANDBOX "sandbox"
#define CROFT_KIND_SNAPSHOT "snapshot"
#define CROFT_KIND_VOLUME "volume"

/* As many as one transaction can add or remove. */
#define CROFT_HOMES_AT_ONCE (CROFT_ETCD_OPERATIONS_MAX / 3)

typedef struct {
    char *kind, *id;
    char *owner; /* a name, since owners' numbers differ between hosts */
    char *name;
    char *host;
    gint64 epoch;    /* 1 at first, and one more with each change of host */
    gint64 revision; /* of the entry in etcd */
} CroftHome;

void croft_home_free(CroftHome *home);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftHome, croft_home_free)

/* Both fail with NOT_FOUND. */
CroftHome *croft_homes_get(CroftEtcd *etcd, const char *id, CroftEtcdRead read, GError **error);
CroftHome *croft_homes_find(CroftEtcd *etcd, const char *kind, const char *owner, const char *name,
                            CroftEtcdRead read, GError **error);

/* Those of @host, and of one @owner unless that is NULL. */
GPtrArray *croft_homes_list(CroftEtcd *etcd, const char *host, const char *owner,
                            CroftEtcdRead read, GError **error);

/*
 * Adds to @txn the change from @before to @after, either of which may be NULL, and the conditions
 * that @before is unchanged and that a new name is free. That is at most 4 changes, or 5 if both
 * the name and the host change.
 */
void croft_homes_add_change(CroftEtcdTxn *txn, const CroftHome *before, const CroftHome *after);
