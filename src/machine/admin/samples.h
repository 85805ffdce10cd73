/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Running sandboxes' metrics over time. They are kept in memory only. Thread-safe. */
#pragma once

#include "machine/base/host.h"

void croft_samples_start(CroftHost *host);
void croft_samples_stop(void);

/* A floating aa{sv}, oldest first. */
GVariant *croft_samples_of_sandbox(const char *id);
