/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps a copy of the keys below a prefix current, on a thread of its own. */
#pragma once

#include "etcd/etcd.h"

typedef struct CroftEtcdWatcher CroftEtcdWatcher;

/*
 * @entries are CroftEtcdEntry. If @is_whole they are all that there is, as at the start and after
 * a gap; otherwise they are changes, in order, with no transaction split. After a failure the
 * watcher logs it, waits, and starts again with the whole.
 */
typedef gboolean (*CroftEtcdWatchFunc)(GPtrArray *entries, gboolean is_whole, gint64 revision,
                                       gpointer data, GError **error);

CroftEtcdWatcher *croft_etcd_watcher_new(CroftEtcd *etcd, const char *prefix,
                                         CroftEtcdWatchFunc func, gpointer data);
/* @func is not running when this returns. */
void croft_etcd_watcher_free(CroftEtcdWatcher *watcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftEtcdWatcher, croft_etcd_watcher_free)

/* Waits until @func has returned for @revision, which must be one of a change below the prefix. */
CROFT_MUST_USE gboolean croft_etcd_watcher_await(CroftEtcdWatcher *watcher, gint64 revision,
                                                 GTimeSpan timeout, GError **error);

/* The monotonic time at which it last watched a member that had a leader; 0 if it never has. */
gint64 croft_etcd_watcher_get_last_contact(CroftEtcdWatcher *watcher);
