/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes the addresses of a host's sandboxes into a cluster. */
#pragma once

#include "machine/base/host.h"

/* Each keeps its own if that is free there. The others get new ones, with a sentence in @notes. */
CROFT_MUST_USE gboolean croft_renumber_for_join(CroftHost *host, GPtrArray *notes, GError **error);
