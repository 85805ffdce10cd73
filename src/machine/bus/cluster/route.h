/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Which hosts answer a call. A route runs on the host that was called, once the caller is known
 * and before access is checked: each host that answers does that for itself. A call that another
 * host has passed on is answered here, with no route.
 */
#pragma once

#include "machine/bus/methods.h"
#include "machine/cluster/remote.h"

typedef struct {
    const char *method;
    CroftRouteFunc route;
} CroftRoute;

/* As on a host that is alone. It is the route of every method of the manager that has no other. */
GVariant *croft_route_here(CroftBusRequest *request, GError **error);

/* The same, or the error of croft_cluster_check_quorum(). */
GVariant *croft_route_here_with_quorum(CroftBusRequest *request, GError **error);

/*
 * Has @target answer, which may be this host. @options, unless NULL, replace the call's. A
 * descriptor in the reply is relayed, but one among the arguments cannot be.
 */
GVariant *croft_route_to(CroftBusRequest *request, const char *target, GVariant *options,
                         GError **error);

/* Has every member answer. Returns CroftRemoteAnswer, in which each result is a reply's tuple. */
GPtrArray *croft_route_to_all(CroftBusRequest *request, GVariant *options);

/*
 * Has the home of a thing answer, also if it has just moved. @name is an id, or a name of the
 * caller's. If there is no such thing, this host answers.
 */
GVariant *croft_route_to_home(CroftBusRequest *request, const char *kind, const char *name,
                              GError **error);
