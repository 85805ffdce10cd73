/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Netlink requests, built with libmnl. Those for nftables are built in nft.c, with libnftnl. */
#pragma once

#include <libmnl/libmnl.h>

#include "common/range.h"

/* Room for any one request of ours. */
typedef union {
    struct nlmsghdr header;
    char bytes[512];
} CroftNetlinkRequest;

typedef void (*CroftNetlinkFunc)(const struct nlmsghdr *message, gpointer data);

/* Returns -1 on failure. @groups is the mask of those to listen to. */
CROFT_MUST_USE int croft_netlink_open(int netns, int protocol, guint32 groups, GError **error);

/* Starts @request, and returns its family's header of @size, zeroed. */
void *croft_netlink_begin(CroftNetlinkRequest *request, guint16 type, guint16 flags, gsize size);
void croft_netlink_begin_netfilter(CroftNetlinkRequest *request, guint8 subsystem, guint8 type,
                                   guint16 flags, guint8 family, guint16 resource);

/* Sends @request and hands each reply to @func, which may be NULL. Sets errno on failure. */
CROFT_MUST_USE gboolean croft_netlink_call(int fd, CroftNetlinkRequest *request,
                                           CroftNetlinkFunc func, gpointer data);

/* Hands @func, which may be NULL, a bounded part of what has arrived. FALSE if some was lost. */
gboolean croft_netlink_drain(int fd, CroftNetlinkFunc func, gpointer data);

/* The attribute of @type, or NULL. @offset is the size of the family's header. */
const struct nlattr *croft_netlink_find(const struct nlmsghdr *message, gsize offset, guint16 type);
const struct nlattr *croft_netlink_find_nested(const struct nlattr *nest, guint16 type);

/* Its family is 0 unless @attribute, which may be NULL, holds an address of @family. */
CroftRange croft_netlink_get_address(const struct nlattr *attribute, int family);
