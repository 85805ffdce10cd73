/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files of assets.xml, which are built into the program. */
#pragma once

#include "gateway/http/request.h"

void croft_assets_reply(CroftHttpRequest *request, const char *name, const char *content_type);

typedef void (*CroftFillFunc)(GString *text, const char *slot, gconstpointer data);

/* A file with each {{slot}} replaced by what @fill appends. That text is not expanded again. */
GString *croft_assets_fill(const char *name, CroftFillFunc fill, gconstpointer data);
