/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Interfaces and routes: a tap for each machine, and one veth between the namespace and the host.
 */
#pragma once

#include "network/policy.h"

/* The two ends of the veth. */
#define CROFT_HOST_LINK "croft0"
#define CROFT_UPLINK "uplink"
/* To the other hosts. croft-wireguard.service has the name too. */
#define CROFT_WIREGUARD_LINK "wg-croft"

/* The namespace forwards only packets that the table has given this mark. */
#define CROFT_MARK_CHECKED 1
/* With this one a packet is delivered in the namespace, whatever its address. */
#define CROFT_MARK_DIVERTED 2

typedef struct {
    CroftRange range;
    char device[16];
} CroftHostRoute;

typedef struct {
    char name[16];
    guint index;
    int forwarding;       /* its sysctl for IPv4 */
    gboolean has_address; /* of IPv4 */
    char bridge_mac[18];  /* empty unless it is a bridge, or a bridge's port */
} CroftInterface;

/* Sets up a namespace so that it forwards nothing while it has no table. */
CROFT_MUST_USE gboolean croft_links_prepare(int netns, const CroftSettings *settings,
                                            GError **error);

/* Adds whatever the veth lacks. It is made anew if it was made for other addresses. */
CROFT_MUST_USE gboolean croft_links_join_host(int netns, const CroftSettings *settings,
                                              GError **error);

/* Its index, or 0. Unlike netlink, this does not wait for the kernel's lock over all links. */
guint croft_links_find(int netns, const char *name);

/* Succeeds if there is none. */
CROFT_MUST_USE gboolean croft_links_remove(int netns, const char *name, GError **error);

/* In the host's namespace. A kernel without WireGuard is no error. */
CROFT_MUST_USE gboolean croft_links_make_wireguard(gboolean *is_supported, GError **error);
CROFT_MUST_USE gboolean croft_links_adopt_wireguard(int netns, GError **error);
/* Routes what is not a guest's here to the other hosts. The route goes away with the link. */
CROFT_MUST_USE gboolean croft_links_route_wireguard(int netns, const CroftSettings *settings,
                                                    GError **error);

/* FALSE also if that cannot be told. */
gboolean croft_links_is_gone(int netns, const char *name);

/* Moves @tap into @netns, unless it is there. */
CROFT_MUST_USE gboolean croft_links_adopt(int netns, const char *tap, GError **error);
CROFT_MUST_USE gboolean croft_links_adopt_all(int netns, int from, GError **error);

/* Routes the policy's addresses to @tap. The routes go away with it. */
CROFT_MUST_USE gboolean croft_links_route(int netns, const char *tap, const CroftPolicy *policy,
                                          GError **error);

/* Takes that route to @tap away, if there is one. */
CROFT_MUST_USE gboolean croft_links_unroute(int netns, const char *tap, const CroftRange *address,
                                            GError **error);

/* Of CroftInterface, without the loopback; of CroftRange; and of CroftHostRoute. */
GArray *croft_links_list_host_interfaces(GError **error);
GArray *croft_links_list_host_addresses(GError **error);
GArray *croft_links_list_host_routes(GError **error);
