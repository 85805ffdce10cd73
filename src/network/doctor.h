/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The network's part of "croftctl doctor". */
#pragma once

#include "common/settings.h"

/* A floating aa{sv}. */
GVariant *croft_network_diagnose(const CroftSettings *settings);
