/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Adds up the usage of all hosts. A copy stands in for each that is down or gone. */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/records/usage.h"

/*
 * As croft_records_sum_usage(). @unreachable gets the names of the members that did not answer. It
 * fails if one of those has no copy within reach.
 */
GPtrArray *croft_cluster_sum_usage(CroftHost *host, const CroftUsageQuery *query, const char *after,
                                   GPtrArray *unreachable, GError **error);

#define CROFT_SUM_USAGE "SumUsage"
GVariant *croft_cluster_handle_sum_usage(CroftRemoteCall *call, GError **error);
