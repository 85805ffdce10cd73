/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The OAuth server of docs/oauth.md. */
#pragma once

#include "gateway/http/site.h"

extern const CroftSite croft_oauth_site;
