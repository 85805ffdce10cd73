/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Running commands: their input, output, deadline and end. */
#pragma once

#include <sys/types.h>

#include "agent/transport/stream.h"

typedef struct Command Command;

/* Keeps a command's output and result, for callers that come later. */
typedef struct {
    /* Whether more output of that type would be kept. NULL if all is. */
    bool (*has_room)(const void *data, CroftRecordType type);
    void (*add_output)(void *data, CroftRecordType type, const uint8_t *bytes, size_t size);
    /* @answered: a caller is getting the result. For an attached command, this is the last call. */
    void (*finish)(void *data, const CroftBuffer *result, bool answered);
    /* The last call otherwise: a detached command is freed, or an attached one abandoned. */
    void (*forget_command)(void *data);
} CommandRecorder;

/* The command is detached, until command_attach(). @timeout_ms may be 0 for none. */
Command *command_start(CroftFields request, bool with_input, int64_t timeout_ms, bool internal,
                       Failure *failure);
pid_t command_get_pid(const Command *command);

/* Makes @stream carry its input, output and result. */
void command_attach(Command *command, Stream *stream);

/* An attached command that is recorded outlives its caller, once all its input has arrived. */
void command_set_recorder(Command *command, const CommandRecorder *recorder, void *data);

void commands_note_exit(pid_t pid, int status);
void commands_pump(void);

/* Call it after the port is flushed, so that no caller waits for it. */
void commands_free_finished(void);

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
