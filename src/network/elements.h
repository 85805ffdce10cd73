/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The rules are fixed; all that differs by sandbox is elements of their sets and maps. A guest's
 * elements name only its own tap, and a sleeper's or a remote's its own addresses, so a change
 * costs the same however many others there are.
 */
#pragma once

#include <net/if.h>

#include "network/guest.h"

#define CROFT_KEY_MAX (IFNAMSIZ + 16)

/* Without padding, so that elements compare as bytes. */
typedef struct {
    char set[16];
    guint8 key_size;
    guint8 end_size;    /* 0 unless it is a range */
    guint16 value_size; /* 0 unless it belongs to a map */
    guint32 value;
    guint8 key[CROFT_KEY_MAX];
    guint8 end[CROFT_KEY_MAX];
} CroftElement;

/* Each returns a hash table that is a set of CroftElement. */
GHashTable *croft_elements_of_guest(const CroftNetworkGuest *guest);
GHashTable *croft_elements_of_host(const GArray *addresses);

/* Until these are added all packets are dropped, so a half-filled table resets no connection. */
GHashTable *croft_elements_of_readiness(void);
