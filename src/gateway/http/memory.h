/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Charges a request's limit groups for memory, before the request allocates it. The charge lasts
 * until the request ends. Streams need none: their buffers are small, and of a fixed size.
 */
#pragma once

#include "gateway/http/request.h"

/*
 * Raises the charge for @use to the cost of @size bytes of input or output, copies included. Blocks
 * until there is room, and fails on a timeout or if the client disconnects.
 */
CROFT_MUST_USE gboolean croft_memory_charge(CroftHttpRequest *request, CroftMemoryUse use,
                                            gsize size, GError **error);

/* The same for @size bytes more than it was charged for so far. */
CROFT_MUST_USE gboolean croft_memory_charge_more(CroftHttpRequest *request, CroftMemoryUse use,
                                                 gsize size, GError **error);

/* For input that is about to be parsed. */
CROFT_MUST_USE gboolean croft_memory_charge_json(CroftHttpRequest *request, const char *text,
                                                 gsize size, GError **error);

/* For output that is about to be written as JSON. */
CROFT_MUST_USE gboolean croft_memory_charge_value(CroftHttpRequest *request, GVariant *value,
                                                  GError **error);

/* The same for output that is made of several values: @cost is the sum of theirs. */
gsize croft_memory_cost_of(GVariant *value);
CROFT_MUST_USE gboolean croft_memory_charge_cost(CroftHttpRequest *request, gsize cost,
                                                 GError **error);
