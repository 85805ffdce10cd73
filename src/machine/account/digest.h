/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The digest by which a retry is compared with the first request. */
#pragma once

#include <glib.h>

/*
 * A SHA-256 of @value, whose floating reference is consumed. The order of a dictionary, the type of
 * a number and the wrapping of variants make no difference.
 */
char *croft_digest(GVariant *value);
