/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A range of IPv4 or IPv6 addresses. One address is a range of full length. */
#pragma once

#include "common/error.h"

/* Bits beyond the length are zero, and there is no padding, so ranges compare as bytes. */
typedef struct {
    guint8 family; /* AF_INET, AF_INET6, or 0 for none */
    guint8 length;
    guint8 bytes[16];
} CroftRange;

/* "192.0.2.1", "10.0.0.0/8" or "2001:db8::/32". */
CROFT_MUST_USE gboolean croft_range_parse(const char *text, CroftRange *range, GError **error);

/* An address comes without its length. */
char *croft_range_format(const CroftRange *range);

/* @bytes has 4 or 16 of them, as @family says. */
CroftRange croft_range_of_address(int family, const void *bytes);

/* The address that lies @offset after the first. */
CroftRange croft_range_at(const CroftRange *range, guint32 offset);
CroftRange croft_range_last(const CroftRange *range);

/* How many bytes an address of the range's family has. */
gsize croft_range_size(const CroftRange *range);

gboolean croft_range_contains(const CroftRange *outer, const CroftRange *inner);

/* For hash tables. */
guint croft_range_hash(gconstpointer range);
gboolean croft_range_equal(gconstpointer a, gconstpointer b);
