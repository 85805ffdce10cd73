/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Progress notifications for one call. They come from a thread, since the call blocks its own. */
#pragma once

#include "mcp/host.h"

typedef struct CroftMcpProgress CroftMcpProgress;

/* NULL if there is no @token, or the host cannot notify. The other functions take NULL too. */
CroftMcpProgress *croft_mcp_progress_start(const CroftMcpHost *host, GVariant *token,
                                           const char *message);

/* What the next notifications say. */
void croft_mcp_progress_set_message(CroftMcpProgress *progress, const char *message);

/* No notification is sent after this has returned. */
void croft_mcp_progress_stop(CroftMcpProgress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMcpProgress, croft_mcp_progress_stop)
