/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/code-execution.h"
#include "common/json.h"
#include "support/suite.h"

#define STARTED "{'type':'started'}\n"
#define END_WITH(error)                                                                            \
    "{'type':'end','error':" error ",'context':'c','executionCount':1,'timedOut':false,"           \
    "'restarted':false,'truncated':false}\n"
#define END END_WITH("null")
#define RESULT(members) "{'type':'result','main':true," members "}\n"
#define OUT(text) "{'type':'stdout','text':'" text "'}\n"

static const CroftCodeLimits small = {8, 200};

/* The answer as JSON, "" if there is none yet, or NULL. In both, ' stands for ". */
static char *read_all(const char *given, CroftCodeLimits limits, GRand *rand, GError **error)
{
    g_autofree char *text = g_strdelimit(g_strdup(given), "'", '"');
    g_autoptr(CroftCodeReader) reader = croft_code_reader_new(limits, NULL, NULL);
    g_auto(CroftExecution) execution = {0};

    for (gsize at = 0, length = strlen(text);;) {
        g_autoptr(GVariant) value = NULL;
        CroftCodeType type;

        if (!croft_code_reader_next(reader, &type, &value, error))
            return NULL;

        GVariant *whole =
            type == CROFT_CODE_CONTEXTS ? value : croft_execution_add(&execution, type, value);
        if (whole != NULL) {
            GString *json = g_string_new(NULL);

            croft_json_append_data(json, whole);
            return g_strdelimit(g_string_free(json, FALSE), "\"", '\'');
        }
        if (type != CROFT_CODE_NONE)
            continue;
        if (at == length)
            return g_strdup("");

        gsize part = rand != NULL ? (gsize)g_rand_int_range(rand, 0, 40) : length;
        part = MIN(part, length - at);
        croft_code_reader_feed(reader, text + at, part);
        at += part;
    }
}

START_TEST(messages_become_one_answer_of_known_members)
{
    g_autofree char *answer =
        read_all(STARTED OUT("a\\u0000") RESULT("'later':1,'png':'YQ==','json':[1,1.0,null]")
                     OUT("é") END_WITH("{'name':'E','value':'v','traceback':'t','more':1}"),
                 small, NULL, NULL);
    g_autofree char *contexts = read_all("{'type':'contexts','contexts':[{'name':'n','language':"
                                         "'l','cwd':'/','busy':true,'more':1}]}\n",
                                         small, NULL, NULL);

    ck_assert_str_eq(answer,
                     "{'stdout':'a\\u0000é','stderr':'','results':[{'main':true,'png':'YQ==',"
                     "'json':[1,1.0,null]}],'error':{'name':'E','value':'v','traceback':'t'},"
                     "'context':'c','executionCount':1,'timedOut':false,'restarted':false,"
                     "'truncated':false}");
    ck_assert_str_eq(contexts, "[{'name':'n','language':'l','cwd':'/','busy':true}]");
}
END_TEST

START_TEST(what_is_malformed_or_out_of_order_fails)
{
    static const char *const cases[] = {
        "\n",
        "[]\n",
        "{'type':1}\n",
        END,
        STARTED STARTED,
        STARTED "{'type':'other'}\n",
        STARTED "{'type':'contexts','contexts':[]}\n",
        "{'type':'contexts','contexts':[1]}\n",
        STARTED OUT(""),
        STARTED OUT("12345") OUT("6789"),
        STARTED RESULT("'text':1"),
        STARTED RESULT("'png':'YQ='"),
        STARTED RESULT("'png':'<b>x'"),
        STARTED RESULT("'chart':[]"),
        STARTED END_WITH("'text'"),
        STARTED END_WITH("{'name':'E'}"),
        STARTED "{'type':'end','error':null}\n",
        "{'type':'refused'}\n",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_msg(read_all(cases[i], small, NULL, &error) == NULL, "%s", cases[i]);
        croft_assert_error(error, CROFT_ERROR_INTERNAL, "malformed");
    }
}
END_TEST

START_TEST(a_refusal_cannot_speak_for_the_host)
{
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(read_all("{'type':'refused','code':'not_found','message':'a\\u001bb'}\n",
                                small, NULL, &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "a b");
    ck_assert_ptr_null(read_all("{'type':'refused','code':'rate_limited','message':'again'}\n",
                                small, NULL, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "again");
}
END_TEST

/* Whether @count times @part, between @before and @after, is taken. */
static gboolean takes(const char *before, const char *part, int count, const char *after)
{
    g_autoptr(GString) text = g_string_new(before);

    while (count-- > 0)
        g_string_append(text, part);
    g_string_append(text, after);

    g_autofree char *answer =
        read_all(text->str, (CroftCodeLimits)CROFT_CODE_STREAM_LIMITS, NULL, NULL);
    return answer != NULL;
}

START_TEST(limits_are_exact)
{
    static const char text[] = STARTED "{'type':'result','main':true,'text':'";
    int room = CROFT_CODE_RESULTS_BYTES_MAX - (int)(strlen(text) - strlen(STARTED) + 2);

    for (int over = 0; over <= 1; over++) {
        ck_assert_int_ne(over,
                         takes(STARTED, RESULT("'text':''"), CROFT_CODE_RESULTS_MAX + over, END));
        ck_assert_int_ne(over, takes(text, "x", room + over, "'}\n" END));
        /* Four are the first result's, and five the second's without its repeats. */
        ck_assert_int_ne(over,
                         takes(STARTED RESULT("'json':{}") "{'type':'result','main':true,'json':[",
                               "0,", CROFT_CODE_VALUES_MAX - 9 + over, "',[']}\n" END));
    }
    ck_assert(!takes(STARTED, "x", CROFT_CODE_RESULTS_BYTES_MAX + 1, ""));
}
END_TEST

START_TEST(how_bytes_arrive_does_not_matter)
{
    static const char *const parts[] = {
        OUT("é"), OUT("a\\n"), RESULT("'json':{'a':[[],2.5]}"), "{'type':'stderr','text':'\\\\'}\n",
        "{",      END};
    g_autoptr(GRand) rand = croft_test_rand_new();
    int answered = 0;

    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) text = g_string_new(STARTED);

        for (int i = g_rand_int_range(rand, 0, 8); i > 0; i--)
            g_string_append(text, parts[g_rand_int_range(rand, 0, G_N_ELEMENTS(parts))]);
        g_string_append(text, END);

        g_autofree char *whole = read_all(text->str, small, NULL, NULL);
        g_autofree char *in_parts = read_all(text->str, small, rand, NULL);
        ck_assert_pstr_eq(whole, in_parts);
        answered += whole != NULL;
    }
    ck_assert(answered > 100 && answered < 500);
}
END_TEST

CROFT_TEST_MAIN(messages_become_one_answer_of_known_members,
                what_is_malformed_or_out_of_order_fails, a_refusal_cannot_speak_for_the_host,
                limits_are_exact, how_bytes_arrive_does_not_matter)
