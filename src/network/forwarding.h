/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes the host forward the guests' packets, and no others that it would not forward anyway. */
#pragma once

#include "common/settings.h"

typedef struct CroftForwarding CroftForwarding;

/* Reads the host's interfaces and their switches. */
CroftForwarding *croft_forwarding_read(const CroftSettings *settings, GError **error);
void croft_forwarding_free(CroftForwarding *forwarding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftForwarding, croft_forwarding_free)

/* A chain for the host's table, or nothing. Load it before turning forwarding on. */
char *croft_forwarding_get_guard(const CroftForwarding *forwarding);
CROFT_MUST_USE gboolean croft_forwarding_turn_on(const CroftForwarding *forwarding, GError **error);

/* Turns off what Croft turned on, and nothing else. */
CROFT_MUST_USE gboolean croft_forwarding_turn_off(const CroftForwarding *forwarding,
                                                  GError **error);

/* The names of the sysctls that guests need and that are off. */
GStrv croft_forwarding_list_off(const CroftForwarding *forwarding);
