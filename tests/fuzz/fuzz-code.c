/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a guest's interpreter sends. Whatever is taken must be within the limits, and make JSON. */
#include "common/code-execution.h"
#include "common/json.h"
#include "fuzz/support.h"

#define STREAM_BYTES 64

static void check_answer(GVariant *answer)
{
    g_autoptr(GString) json = g_string_new(NULL);

    croft_json_append_data(json, answer);
    g_assert_true(g_utf8_validate(json->str, (gssize)json->len, NULL));
    g_assert_null(strchr(json->str, '\n'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(CroftCodeReader) reader =
        croft_code_reader_new((CroftCodeLimits){STREAM_BYTES, 1024}, NULL, NULL);
    g_auto(CroftExecution) execution = {0};

    for (size_t at = 0;;) {
        g_autoptr(GVariant) value = NULL;
        g_autoptr(GError) error = NULL;
        CroftCodeType type;

        if (!croft_code_reader_next(reader, &type, &value, &error)) {
            g_assert_true(g_utf8_validate(error->message, -1, NULL));
            g_assert_false(croft_error_info(error)->retryable);
            return 0;
        }

        GVariant *answer =
            type == CROFT_CODE_CONTEXTS ? value : croft_execution_add(&execution, type, value);
        if (answer != NULL)
            check_answer(answer);
        if (execution.results != NULL)
            g_assert_cmpuint(MAX(execution.streams[0]->len, execution.streams[1]->len), <=,
                             STREAM_BYTES);
        if (type == CROFT_CODE_NONE && at == size)
            return 0;
        if (type == CROFT_CODE_NONE) {
            size_t part = MIN(size - at, 1 + size % 61);

            croft_code_reader_feed(reader, data + at, part);
            at += part;
        }
    }
}
