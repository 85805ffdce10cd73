/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A number for each owner's network, which stands for it in the table while it has members. */
#pragma once

#include "network/policy.h"

typedef struct {
    GHashTable *by_name;
    guint32 last;
} CroftNetworkNumbers;

void croft_network_numbers_init(CroftNetworkNumbers *all);

/* Sets one of @numbers for each of the policy's networks. */
void croft_network_numbers_acquire(CroftNetworkNumbers *all, const CroftPolicy *policy,
                                   guint32 *numbers);
void croft_network_numbers_release(CroftNetworkNumbers *all, const CroftPolicy *policy);
