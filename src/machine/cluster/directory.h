/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Which host has each sandbox, snapshot and volume, and who has each name. A host's records are
 * the truth about what it has: its entries are made to agree with them, also after a crash.
 */
#pragma once

#include "machine/cluster/cluster.h"
#include "machine/cluster/homes.h"

/* Keeps names for things that are about to be recorded here. */
typedef struct CroftReservation CroftReservation;

/*
 * All of @names, for those @ids, or NAME_TAKEN with the position of a taken one in *@taken, which
 * may be NULL. On a host that is alone it does nothing, and succeeds.
 */
CroftReservation *croft_directory_reserve(CroftHost *host, const char *kind, gint64 owner,
                                          const char *const *ids, const char *const *names,
                                          guint *taken, GError **error);
/* Gives back the names of what has not been recorded meanwhile. */
void croft_reservation_free(CroftReservation *reservation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftReservation, croft_reservation_free)

/*
 * Call it outside any transaction, after @id was deleted or renamed here. If etcd cannot be
 * reached, it is done later.
 */
void croft_directory_settle(CroftHost *host, const char *id);

/* Both fail with NOT_FOUND. */
CroftHome *croft_directory_get(CroftHost *host, const char *id, CroftEtcdRead read, GError **error);
CroftHome *croft_directory_find(CroftHost *host, const char *kind, const char *owner,
                                const char *name, CroftEtcdRead read, GError **error);

/* The CroftHome of all that the host @name has, of one @owner or, for NULL, of all. */
GPtrArray *croft_directory_list(CroftHost *host, const char *name, const char *owner,
                                CroftEtcdRead read, GError **error);

/*
 * These add to @txn the condition that @home is unchanged, and at most 4 changes. The target of a
 * move must have its record first, or it will remove the entry.
 */
void croft_directory_add_move(CroftEtcdTxn *txn, const CroftHome *home, const char *target);
/* It only changes the revision, so that a move which is still on its way to etcd fails. */
void croft_directory_add_touch(CroftEtcdTxn *txn, const CroftHome *home);
void croft_directory_add_removal(CroftEtcdTxn *txn, const CroftHome *home);

/* Removes all entries of the host @name. */
CROFT_MUST_USE gboolean croft_directory_remove_host(CroftHost *host, const char *name,
                                                    GError **error);

/* For bus/cluster/parts.c. */
typedef struct CroftDirectory CroftDirectory;

CroftDirectory *croft_directory_new(void);
void croft_directory_free(CroftDirectory *directory);

/*
 * Settles all that differs. What has a name that another host's thing has is renamed, with a
 * sentence in @notes, which may be NULL.
 */
CROFT_MUST_USE gboolean croft_directory_sync(CroftHost *host, GPtrArray *notes, GError **error);

/* Does that at once, after each failure, and now and then. */
void croft_directory_start(CroftHost *host);
void croft_directory_stop(CroftHost *host);
