/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reaches etcd's JSON gateway over HTTP, at whichever member answers. */
#pragma once

#include "cluster/membership.h"
#include "etcd/etcd.h"

/* It uses the fields that start with etcd_, and prefers a member at the host's own address. */
CroftEtcd *croft_etcd_http_new(const CroftMembership *membership, GError **error);
CroftEtcd *croft_etcd_http_ref(CroftEtcd *etcd);
void croft_etcd_http_unref(CroftEtcd *etcd);

/* Ends its watches, which each hold a reference. */
void croft_etcd_http_end_watches(CroftEtcd *etcd);

typedef CroftEtcd CroftEtcdHttp;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftEtcdHttp, croft_etcd_http_unref)
