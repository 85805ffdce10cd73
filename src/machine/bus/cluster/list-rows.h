/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Collects sandboxes, snapshots or volumes from all hosts, whether they answer or not. */
#pragma once

#include "machine/bus/cluster/merge.h"
#include "machine/records/listing.h"

/*
 * CroftListRow, in no order and each id once. Among them are the first that @listing's limit asks
 * for. @listing is what the request's options say.
 */
GPtrArray *croft_list_collect(CroftBusRequest *request, const char *kind,
                              const CroftListing *listing, GError **error);
