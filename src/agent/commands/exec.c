/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/commands/exec.h"

#include "agent/commands/command.h"
#include "agent/commands/idempotent.h"
#include "agent/commands/job.h"
#include "agent/transport/request.h"

#define TIMEOUT_MAX_MS (INT64_C(1) << 48)

bool exec_start(Stream *stream, CroftFields request, Failure *failure)
{
    bool detach = croft_fields_get_flag(request, "detach");
    bool with_input = detach ? croft_fields_get_flag(request, "keepStdin")
                             : !croft_fields_get_flag(request, "noStdin");
    const char *token = detach ? NULL : croft_fields_get(request, "errand");
    CROFT_AUTO_BUFFER(answer);
    int64_t timeout = 0;

    if (!request_get_number(request, "timeoutMs", 0, TIMEOUT_MAX_MS, &timeout, failure) ||
        (detach && !jobs_admit(request, failure)) ||
        (token != NULL && !idempotent_admit(token, failure)))
        return false;

    Command *command =
        command_start(request, with_input, timeout, stream->id == STREAM_INTERNAL, failure);
    if (command == NULL)
        return false;
    croft_buffer_add_number(&answer, "pid", command_get_pid(command));

    if (detach) {
        Job *job = job_new(command, request);

        if (!croft_fields_get_flag(request, "follow")) {
            stream_end(stream, &answer);
            return true;
        }
        job_follow(job, stream);
    } else {
        command_attach(command, stream);
        if (token != NULL)
            idempotent_record(command, token);
    }
    stream_send(stream, CROFT_RECORD_INFO, answer.data, answer.size);
    return true;
}
