/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pictures in a tool's result. */
#pragma once

#include <glib.h>

/* What models take, once it is base64. */
#define CROFT_MCP_IMAGE_MAX (3 * 1024 * 1024)

/* The MIME type of a PNG, JPEG, GIF or WebP image, by its first bytes, or NULL. */
const char *croft_mcp_image_type(const void *bytes, gsize size);

/* A floating content block. */
GVariant *croft_mcp_image_new(const char *type, const void *bytes, gsize size);
