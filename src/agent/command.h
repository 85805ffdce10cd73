/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Running commands: their input, output, deadline and end. */
#pragma once

#include <sys/types.h>

typedef struct Command Command;

void commands_note_exit(pid_t pid, int status);
void commands_pump(void);

/* Frees what is over. It comes after the flush, so that no caller waits for it. */
void commands_tidy(void);

/* Asks every command to exit, and leaves their streams to the caller. */
void commands_terminate(void);

/* Goes to the process group; SIGKILL, and any signal once the command has exited, to the tree. */
void command_signal(Command *command, int signal);
