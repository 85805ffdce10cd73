/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What makes this host a member of a cluster: the files in CROFT_CLUSTER_DIR. */
#pragma once

#include "common/error.h"
#include "common/paths.h"

#define CROFT_CLUSTER_DIR CROFT_STATE_DIR "/cluster"
#define CROFT_CLUSTER_USER "croft-cluster"
#define CROFT_CLUSTER_PORT 7471

/* In etcd, NAME follows. The value has that host's "address". */
#define CROFT_MEMBERS_PREFIX "members/"
/* A host's certificate is for its name followed by this. */
#define CROFT_HOST_SUFFIX ".host.croft"

/* It never changes: a renewal or a new member of etcd makes another. */
typedef struct {
    char *name;
    char *address; /* an IP address, at which the others reach this host */
    char *secret;  /* 64 hexadecimal digits, the same on every host and not in etcd */
    GStrv etcd_urls;
    /* Paths of PEM files. An identity is a key and its certificate. etcd's may be NULL. */
    char *identity, *authority;
    char *etcd_identity, *etcd_authority;
} CroftMembership;

/* Fails with NOT_FOUND on a host that is alone. */
CroftMembership *croft_membership_load(GError **error);
CroftMembership *croft_membership_ref(CroftMembership *membership);
void croft_membership_unref(CroftMembership *membership);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMembership, croft_membership_unref)
