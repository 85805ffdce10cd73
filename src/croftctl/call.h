/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls to Croft's services. They wait as long as the work takes. */
#pragma once

#include <gio/gunixfdlist.h>

#include "common/error.h"

/* A method of org.croft.Machine1.Manager that takes only options. Returns its one result. */
GVariant *croftctl_call_machined(const char *method, const char *result_type, GError **error);

/* The same for any method of any interface. A @result_type of "" gives the empty tuple. */
GVariant *croftctl_call_machined_with(const char *interface_suffix, const char *method,
                                      GVariant *parameters, const char *result_type,
                                      GError **error);

/* Returns the reply's tuple. */
GVariant *croftctl_call_snapshotd(const char *method, GVariant *parameters, GUnixFDList *fds,
                                  const char *reply_type, GError **error);
