/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tool that only a server on the user's own machine can have. */
#pragma once

#include "mcp/tool.h"

/* The host's data is the name of the profile that was chosen on the command line, or NULL. */
extern const CroftMcpTool croft_mcp_local_tools[];
