/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The members of the etcd that the hosts run themselves. */
#pragma once

#include "cluster/daemon.h"

#define CROFT_ETCD_VOTERS 3

typedef struct {
    char *id;   /* in decimal */
    char *name; /* empty until it has started */
    char *address;
    gboolean is_learner;
} CroftEtcdMember;

/* As one member knows them. They are current if a current read came first. */
GPtrArray *croft_etcd_members_list(CroftEtcd *etcd, GError **error);

const CroftEtcdMember *croft_etcd_members_find(GPtrArray *members, const char *address);
guint croft_etcd_members_count_voters(GPtrArray *members);

/* Returns the members with the new one. */
GPtrArray *croft_etcd_members_add_learner(CroftEtcd *etcd, const char *address, GError **error);
/* Fails until it has caught up. */
CROFT_MUST_USE gboolean croft_etcd_member_promote(CroftEtcd *etcd, const CroftEtcdMember *member,
                                                  GError **error);
CROFT_MUST_USE gboolean croft_etcd_member_remove(CroftEtcd *etcd, const CroftEtcdMember *member,
                                                 GError **error);

/* A call to the member at @url and no other. It may be of an administrator's etcd too. */
GVariant *croft_etcd_member_call(const CroftMembership *membership, const char *url,
                                 const char *path, GVariant *request, GError **error);
GVariant *croft_etcd_member_get_status(const CroftMembership *membership, const char *url,
                                       GError **error);

/* Where the member at @address answers its clients. */
char *croft_etcd_member_url(const char *address);
