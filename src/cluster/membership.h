/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What makes this host a member of a cluster: the files in CROFT_CLUSTER_DIR. */
#pragma once

#include "common/error.h"
#include "common/paths.h"

#define CROFT_CLUSTER_DIR CROFT_STATE_DIR "/cluster"
#define CROFT_CLUSTER_USER "croft-cluster"
#define CROFT_CLUSTER_PORT 7471

/* In etcd, NAME follows. The value has that host's "address" and "id". */
#define CROFT_MEMBERS_PREFIX "members/"
/* A host's certificate is for its name followed by this. */
#define CROFT_HOST_SUFFIX ".host.croft"

/* In that folder. A host is a member if it has the first, which a leave renames to the second. */
#define CROFT_MEMBERSHIP_FILE "membership.json"
#define CROFT_LEAVING_FILE "leaving.json"
#define CROFT_IDENTITY_FILE "identity.pem"
#define CROFT_AUTHORITY_FILE "authority.pem"
#define CROFT_AUTHORITY_KEY_FILE "authority.key"
#define CROFT_ETCD_IDENTITY_FILE "etcd-identity.pem"
#define CROFT_ETCD_AUTHORITY_FILE "etcd-authority.pem"
#define CROFT_MEMBERSHIP_VERSION 1

/* It never changes: a renewal or a new member of etcd makes another. */
typedef struct {
    char *name;
    char *id;      /* tells this host from an earlier or later one of its name */
    char *address; /* an IP address, at which the others reach this host */
    char *secret;  /* 64 hexadecimal digits, the same on every host and not in etcd */
    GStrv etcd_urls;
    GStrv etcd_hosts; /* the names of those that run it, kept for when it does not answer */
    /* Paths of PEM files. An identity is a key and its certificate. etcd's may be NULL. */
    char *identity, *authority;
    char *etcd_identity, *etcd_authority;
    gboolean has_own_etcd; /* the hosts run it, and not the administrator */
    gboolean is_confirmed; /* croft-machined has finished its join */
    gboolean is_forgotten; /* by the other hosts, so it must keep away from etcd */
} CroftMembership;

/* Fails with NOT_FOUND on a host that is alone. */
CroftMembership *croft_membership_load(GError **error);
/* The same for any @file of that form. */
CroftMembership *croft_membership_read(const char *file, GError **error);
/* From the file's JSON object. */
CroftMembership *croft_membership_parse(GVariant *object, GError **error);
/* That object, floating. */
GVariant *croft_membership_describe(const CroftMembership *membership);

CroftMembership *croft_membership_ref(CroftMembership *membership);
void croft_membership_unref(CroftMembership *membership);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMembership, croft_membership_unref)
