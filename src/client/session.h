/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A command in a sandbox, joined to this process's standard streams, terminal and signals. */
#pragma once

#include "client/capture.h"
#include "client/http.h"

/*
 * @fields is the a{sv} of an exec request; a floating one is consumed. With "terminal" the local
 * one is raw meanwhile. The output goes to @capture, unless that is NULL. Returns the command's
 * result, or NULL.
 */
GVariant *croft_session_run(const char *sandbox, GVariant *fields, CroftCapture *capture,
                            GError **error);

/* Whether a signal that would have ended this process came during a session. */
gboolean croft_session_was_signalled(void);

/* The result of a command that we abandoned because of a local signal, such as SIGPIPE. */
GVariant *croft_session_result_of_signal(int number);
