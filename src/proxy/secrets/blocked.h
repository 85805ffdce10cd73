/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where no sandbox may go, and so no request that is made for one. */
#pragma once

#include "common/settings.h"

/* The addresses of the host's interfaces, as CroftRange. */
GArray *croft_host_addresses(GError **error);

gboolean croft_is_blocked(const CroftSettings *settings, const GArray *host,
                          const CroftRange *address, guint16 port);
