/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A command in a sandbox, joined to this process's standard streams, terminal and signals. */
#pragma once

#include "client/http.h"

/*
 * @fields is the a{sv} of an exec request; a floating one is consumed. With "terminal" the local
 * one is raw meanwhile. Returns the command's result, or NULL.
 */
GVariant *croft_session_run(const char *sandbox, GVariant *fields, GError **error);

/* Copies a detached command's output from @offset (NULL is 0) until it ends. Returns the same. */
GVariant *croft_session_attach(const char *sandbox, const char *pid, const char *offset,
                               GError **error);

/* The result of a command that was left because of a signal here, such as SIGPIPE. */
GVariant *croft_session_result_of_signal(int number);
