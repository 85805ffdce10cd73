/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Base64 that needs no escaping in a URL, without padding (RFC 4648, section 5). */
#pragma once

#include <glib.h>

char *croft_base64url_encode(const void *bytes, gsize size);

/* NULL unless @text is exactly what encoding gives. A NUL follows the bytes. @size may be NULL. */
void *croft_base64url_decode(const char *text, gsize *size);
