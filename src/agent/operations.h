/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The operations of docs/channel.md. Each is an Operation. */
#pragma once

#include "agent/stream.h"

/* Picks one by the request's op. */
bool operation_start(Stream *stream, CroftFields request, Failure *failure);

bool command_exec(Stream *stream, CroftFields request, Failure *failure);
bool job_list(Stream *stream, CroftFields request, Failure *failure);
bool job_status(Stream *stream, CroftFields request, Failure *failure);
bool job_attach(Stream *stream, CroftFields request, Failure *failure);
bool job_kill(Stream *stream, CroftFields request, Failure *failure);
bool job_input(Stream *stream, CroftFields request, Failure *failure);
bool job_resize(Stream *stream, CroftFields request, Failure *failure);
bool errand_rejoin(Stream *stream, CroftFields request, Failure *failure);
bool file_stat(Stream *stream, CroftFields request, Failure *failure);
bool file_read(Stream *stream, CroftFields request, Failure *failure);
bool file_write(Stream *stream, CroftFields request, Failure *failure);
bool file_remove(Stream *stream, CroftFields request, Failure *failure);
bool file_list(Stream *stream, CroftFields request, Failure *failure);
bool file_mkdir(Stream *stream, CroftFields request, Failure *failure);
bool file_move(Stream *stream, CroftFields request, Failure *failure);
bool file_watch(Stream *stream, CroftFields request, Failure *failure);
bool archive_read(Stream *stream, CroftFields request, Failure *failure);
bool archive_write(Stream *stream, CroftFields request, Failure *failure);
bool dial_start(Stream *stream, CroftFields request, Failure *failure);
bool visits_start(Stream *stream, CroftFields request, Failure *failure);
bool listener_listen(Stream *stream, CroftFields request, Failure *failure);
bool listener_serve(Stream *stream, CroftFields request, Failure *failure);
bool listener_accept(Stream *stream, CroftFields request, Failure *failure);
bool ssh_start(Stream *stream, CroftFields request, Failure *failure);
bool identity_apply(Stream *stream, CroftFields request, Failure *failure);
bool freezer_freeze(Stream *stream, CroftFields request, Failure *failure);
bool systemd_wait_for_boot(Stream *stream, CroftFields request, Failure *failure);
bool systemd_power_off(Stream *stream, CroftFields request, Failure *failure);

/* Takes the steps of a service's start, so that a claim finds their code ready. */
void listener_rehearse(void);

/* Fails if the field is absent, empty or longer than a path can be. */
bool request_need_path(CroftFields request, const char *name, Failure *failure);

/* Leaves @value alone if the field is absent, and fails if it is not a number in the range. */
bool request_get_number(CroftFields request, const char *name, int64_t min, int64_t max,
                        int64_t *value, Failure *failure);
