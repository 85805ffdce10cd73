/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What "croftctl doctor" says of the edge. */
#pragma once

#include <gio/gio.h>

/* A floating a{sv} with check, level, message and perhaps fix. It blocks, and must run as root. */
GVariant *croft_edge_diagnose(GDBusConnection *bus);
