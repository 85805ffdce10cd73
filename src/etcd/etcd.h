/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keys, transactions and leases, in the terms of etcd's JSON gateway. Every call blocks, and any
 * thread may make it. Keys are relative to CROFT_ETCD_PREFIX, and values are JSON objects, so they
 * come back with the types of common/json.h.
 *
 * UNAVAILABLE means that nothing was changed, and INTERRUPTED that a change may still take effect.
 */
#pragma once

#include "common/error.h"

/* Its number is the version of the keys and values. A reader ignores members that it lacks. */
#define CROFT_ETCD_PREFIX "/croft/1/"
/* etcd's own limit, for a transaction's conditions and for its changes. */
#define CROFT_ETCD_OPERATIONS_MAX 128

/* How requests reach etcd. An implementation starts its own struct with this. */
typedef struct CroftEtcd CroftEtcd;
struct CroftEtcd {
    /* @path is below /v3/. Returns the answer's JSON. */
    char *(*request)(CroftEtcd *etcd, const char *path, const char *json, GError **error);
    /* Returns a socket with one answer to a line, which ends when it might miss one; or -1. */
    int (*watch)(CroftEtcd *etcd, const char *json, GError **error);
};

/* Any call of the gateway. A floating @request is consumed. */
GVariant *croft_etcd_call(CroftEtcd *etcd, const char *path, GVariant *request, GError **error);

/* A member of such an answer. The gateway writes a number as a string, and leaves 0 out. */
gint64 croft_etcd_number(GVariant *object, const char *name);

/* Joins the parts with slashes, and escapes those in them. An empty last part makes a prefix. */
char *croft_etcd_key(const char *first, ...) G_GNUC_NULL_TERMINATED;
/* The parts again. */
GStrv croft_etcd_key_split(const char *key);

/* The members "key" and "range_end" of a request for all below @prefix. It is floating. */
GVariant *croft_etcd_describe_range(const char *prefix);

typedef struct {
    char *key;
    GVariant *value; /* a{sv}; NULL in a change that deletes it */
    gint64 revision; /* of its last change */
} CroftEtcdEntry;

void croft_etcd_entry_free(CroftEtcdEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftEtcdEntry, croft_etcd_entry_free)

/* From the gateway's KeyValue. */
CroftEtcdEntry *croft_etcd_entry_parse(GVariant *pair, gboolean is_deleted, GError **error);

typedef enum {
    CROFT_ETCD_CURRENT,
    CROFT_ETCD_STALE_OK, /* one member's own view, which needs no quorum */
} CroftEtcdRead;

/* Fails with NOT_FOUND. */
CroftEtcdEntry *croft_etcd_get(CroftEtcd *etcd, const char *key, CroftEtcdRead read,
                               GError **error);

/* All below @prefix, in the order of the keys, as of *@revision. That may be NULL. */
GPtrArray *croft_etcd_list(CroftEtcd *etcd, const char *prefix, CroftEtcdRead read,
                           gint64 *revision, GError **error);

typedef struct CroftEtcdTxn CroftEtcdTxn;

CroftEtcdTxn *croft_etcd_txn_new(void);
void croft_etcd_txn_free(CroftEtcdTxn *txn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftEtcdTxn, croft_etcd_txn_free)

/* A condition: @key was last changed at @revision or, for 0, does not exist. */
void croft_etcd_txn_expect(CroftEtcdTxn *txn, const char *key, gint64 revision);
/* A floating @value is consumed. @lease may be 0. A transaction may change a key only once. */
void croft_etcd_txn_put(CroftEtcdTxn *txn, const char *key, GVariant *value, gint64 lease);
void croft_etcd_txn_delete(CroftEtcdTxn *txn, const char *key);
void croft_etcd_txn_delete_prefix(CroftEtcdTxn *txn, const char *prefix);

/* Returns the new revision, 0 if a condition did not hold, or -1 with @error. */
CROFT_MUST_USE gint64 croft_etcd_commit(CroftEtcd *etcd, const CroftEtcdTxn *txn, GError **error);

/* Returns the lease, or -1. */
CROFT_MUST_USE gint64 croft_etcd_grant_lease(CroftEtcd *etcd, gint64 seconds, GError **error);
/* Fails with NOT_FOUND once it has run out. */
CROFT_MUST_USE gboolean croft_etcd_renew_lease(CroftEtcd *etcd, gint64 lease, GError **error);
