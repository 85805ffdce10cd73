/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A template from another host spares this one a boot, and lets sandboxes move between them soon.
 */
#pragma once

#include "machine/cluster/remote.h"

/* If @source has one of that item at that size, and this host can run it. No failure matters. */
void croft_template_fetch(CroftHost *host, const char *source, const char *item,
                          const CroftSize *size);

#define CROFT_TEMPLATE_FIND "templates.find"
GVariant *croft_template_serve_find(CroftRemoteCall *call, GError **error);
