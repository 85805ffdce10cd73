/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keeps usage that would be lost with a host. In the order of their names, each host copies the
 * spans of the one before it, and the first those of the last. The copy of a host that is gone is
 * copied on in the same way, so two hosts have it again.
 */
#pragma once

#include "machine/cluster/remote.h"

#define CROFT_USAGE_COPY_INTERVAL (5 * G_TIME_SPAN_SECOND)

/* Brings this host's copies up to date. */
CROFT_MUST_USE gboolean croft_usage_copies_update(CroftHost *host, GError **error);

/* Brings the next host's up to date, as this one leaves and so takes no more calls. */
CROFT_MUST_USE gboolean croft_usage_copies_hand_over(CroftHost *host, GError **error);

#define CROFT_OFFER_USAGE "OfferUsage"
#define CROFT_READ_SPANS "ReadSpans"
#define CROFT_WRITE_SPANS "WriteSpans"
GVariant *croft_usage_copies_handle_offer(CroftRemoteCall *call, GError **error);
GVariant *croft_usage_copies_handle_read(CroftRemoteCall *call, GError **error);
GVariant *croft_usage_copies_handle_write(CroftRemoteCall *call, GError **error);
