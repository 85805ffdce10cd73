/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Running commands: their input, output, deadline and end. */
#pragma once

#include <sys/types.h>

#include "agent/stream.h"

typedef struct Command Command;

void commands_note_exit(pid_t pid, int status);
void commands_pump(void);

/* Frees what is over. It comes after the flush, so that no caller waits for it. */
void commands_tidy(void);

/* Asks every command to exit, and leaves their streams to the caller. */
void commands_terminate(void);

/* Goes to the process group; SIGKILL, and any signal once the command has exited, to the tree. */
void command_signal(Command *command, int signal);

/* Its caller has gone: a terminal is hung up, and any other command is killed with its tree. */
void command_abandon(Command *command);

/* To the rows and columns in @fields. False if it has no terminal. */
bool command_resize(Command *command, CroftFields fields);

bool command_takes_input(const Command *command);
/* Writes @stream's input to the command. Returns as stream_feed(). */
bool command_feed(Command *command, Stream *stream);
/* On a terminal, this adds to @stream's input what has yet to be fed. */
void command_close_input(Command *command, Stream *stream);
