/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/json.h"
#include "mcp/catalog.h"
#include "mcp/server.h"
#include "mcp/text.h"
#include "support/suite.h"

#define ROUNDS 500

static GString *make_noise(GRand *rand, const char *const *pieces, int count_max)
{
    GString *text = g_string_new(NULL);
    int kinds = (int)g_strv_length((char **)pieces);

    for (int i = g_rand_int_range(rand, 0, count_max); i > 0; i--) {
        const char *piece = pieces[g_rand_int_range(rand, 0, kinds)];

        g_string_append_len(text, piece, MAX((gssize)strlen(piece), 1));
    }
    return text;
}

static const char *const plain[] = {"a", "word ", "\n", "\t", "ü", "€", "😀", NULL};

START_TEST(any_bytes_become_text_that_fits)
{
    static const char *const pieces[] = {"a",  "",     "\x1b",     "[",        "1;", "m",
                                         "\n", "\xff", "\xe2\x82", "\xc2\x9b", "😀",  NULL};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) bytes = make_noise(rand, pieces, 400);
        g_autofree char *exact = g_memdup2(bytes->str, bytes->len);
        gsize max = g_rand_int_range(rand, 128, 600);
        g_autofree char *text = croft_mcp_text_fit(exact, bytes->len, max);

        ck_assert_uint_le(strlen(text), max);
        ck_assert(g_utf8_validate(text, -1, NULL));
        for (const char *at = text; *at != '\0'; at = g_utf8_next_char(at))
            ck_assert(*at == '\n' || !g_unichar_iscntrl(g_utf8_get_char(at)));
    }

    g_autofree char *colours = croft_mcp_text_fit("\x1b[1;31mred\x1b[0m\r\n", 16, 128);
    ck_assert_str_eq(colours, "red\r\n");
}
END_TEST

START_TEST(a_cut_keeps_both_ends_and_counts_the_rest)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) whole = make_noise(rand, plain, 300);
        g_autofree char *text = croft_mcp_text_fit(whole->str, whole->len, 256);

        if (whole->len <= 256) {
            ck_assert_str_eq(text, whole->str);
            continue;
        }

        const char *gap = strstr(text, "\n[... "), *tail = strstr(text, "...]\n") + 5;
        ck_assert(gap > text && *tail != '\0');
        ck_assert_mem_eq(text, whole->str, gap - text);
        ck_assert(g_str_has_suffix(whole->str, tail));
        ck_assert_uint_eq(gap - text + g_ascii_strtoull(gap + 6, NULL, 10) + strlen(tail),
                          whole->len);
    }
}
END_TEST

START_TEST(pages_of_lines_make_up_the_file)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) file = make_noise(rand, plain, 200);
        gsize at = 0;

        for (gint64 first = 1; at < file->len;) {
            CroftMcpLines page =
                croft_mcp_text_lines(file, first, g_rand_int_range(rand, 1, 5), 40);
            gsize line_end = strchrnul(file->str + page.end - 1, '\n') - file->str;

            ck_assert_uint_eq(page.start, at);
            ck_assert(page.end > at && page.end - at <= 40);
            ck_assert(g_utf8_validate_len(file->str + at, page.end - at, NULL));
            /* Only a line that is too long by itself is cut. */
            ck_assert(page.end >= MIN(line_end + 1, file->len) ||
                      (page.count == 1 && line_end + 1 - at > 40));
            at = line_end + 1;
            first += page.count;
        }
        ck_assert_int_eq(croft_mcp_text_lines(file, G_MAXINT32, 1, 40).count, 0);
    }
}
END_TEST

START_TEST(an_edit_changes_only_what_is_quoted)
{
    g_autoptr(GString) text = g_string_new_len("\xff\0one\r\ntwo\r\naaa", 15);
    GError *error = NULL;

    ck_assert_uint_eq(croft_mcp_text_replace(text, "one\ntwo", "1\n2\r\n3", FALSE, 99, &error), 1);
    ck_assert_mem_eq(text->str, "\xff\0001\r\n2\r\n3\r\naaa", 15);
    ck_assert_uint_eq(croft_mcp_text_replace(text, "aa", "b", FALSE, 99, &error), 0);
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "more than once");
    ck_assert_uint_eq(croft_mcp_text_replace(text, "", "b", TRUE, 99, &error), 0);
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "not in the file");
    ck_assert_uint_eq(croft_mcp_text_replace(text, "a", "aa", TRUE, 16, &error), 0);
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "too large");
    ck_assert_uint_eq(croft_mcp_text_replace(text, "a", "aa", TRUE, 17, &error), 3);
    ck_assert_str_eq(text->str + 11, "aaaaaa");
}
END_TEST

/* A host that notes what it is asked, and gives the answers that a test has lined up. */
typedef struct {
    GString *asked;
    const char *const *answers;
    GRand *rand;
} Script;

static gboolean exchange(const CroftMcpHost *host, const CroftMcpRequest *request,
                         CroftMcpSink sink, gpointer data, GError **error)
{
    Script *script = host->data;

    g_string_append_printf(script->asked, "%s %s ", request->method, request->pattern);
    if (request->body != NULL)
        g_string_append_len(script->asked, g_bytes_get_data(request->body, NULL),
                            (gssize)g_bytes_get_size(request->body));
    if (script->answers == NULL || *script->answers == NULL)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, "Nothing is there");

    const char *at = *script->answers++;
    for (gsize size; *at != '\0'; at += size) {
        size = strnlen(at, g_rand_int_range(script->rand, 1, 40));
        if (!sink((const guint8 *)at, size, data))
            break;
    }
    return TRUE;
}

/* Apostrophes stand for quotes, in the message and in what is returned. */
static char *ask(const char *text, const char *const *answers, GString *asked)
{
    static guint32 seed;
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed++);
    g_autoptr(GString) unread = g_string_new(NULL);
    g_autoptr(GVariant) defaults = g_variant_ref_sink(g_variant_new_parsed("{'size': <'tiny'>}"));
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    g_autoptr(GVariant) message = croft_mcp_parse(json, strlen(json), NULL);
    Script script = {asked != NULL ? asked : unread, answers, rand};

    ck_assert_ptr_nonnull(message);

    GVariant *answer = croft_mcp_answer(&(CroftMcpHost){exchange, &script, defaults}, message);
    g_strdelimit(script.asked->str, "\"", '\'');
    return answer != NULL ? g_strdelimit(croft_json_format(answer), "\"", '\'') : g_strdup("none");
}

static char *call(const char *tool, const char *arguments, const char *const *answers,
                  GString *asked)
{
    g_autofree char *text = g_strdup_printf(
        "{'jsonrpc':'2.0','id':1,'method':'tools/call','params':{'name':'%s','arguments':%s}}",
        tool, arguments);

    return ask(text, answers, asked);
}

static void assert_holds(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part) != NULL, "%.600s lacks %s", text, part);
}

#define REVISION "'io.modelcontextprotocol/protocolVersion':"
#define WITH_META(method, meta)                                                                    \
    "{'jsonrpc':'2.0','id':1,'method':'" method "','params':{'_meta':{" meta "}}}"
#define STATELESS(method)                                                                          \
    WITH_META(method, REVISION "'2026-07-28','io.modelcontextprotocol/clientCapabilities':{}")

START_TEST(messages_are_answered_as_json_rpc_asks)
{
    static const char *const cases[][2] = {
        {"{'jsonrpc':'2.0','id':'a','method':'ping'}", "'id':'a','result':{}"},
        {"{'jsonrpc':'2.0','method':'tools/call','params':{'name':'list_images'}}", "none"},
        {"{'jsonrpc':'2.0','id':1,'result':{}}", "none"},
        {"{'jsonrpc':'2.0','id':0,'method':'no/such'}", "'id':0,'error':{'code':-32601"},
        {"{'jsonrpc':'2.0','id':1,'method':'tools/call','params':{'name':'x'}}", "-32602"},
        {"{'jsonrpc':'2.0','id':1,'method':'tools/call'}", "-32602"},
        {"{'jsonrpc':'2.0','id':[],'method':'ping'}", "'id':null,'error':{'code':-32600"},
        {"{'id':1,'method':'ping'}", "'id':1,'error':{'code':-32600"},
        {"7", "-32600"},
        {"[]", "-32600"},
        {"[{'jsonrpc':'2.0','method':'x'}]", "none"},
        {"[[],{'jsonrpc':'2.0','id':2,'method':'ping'}]", "}},{'jsonrpc':'2.0','id':2,"},
        {"{'jsonrpc':'2.0','id':1,'method':'initialize','params':{'protocolVersion':'2025-03-26'}}",
         "'protocolVersion':'2025-03-26'"},
        {"{'jsonrpc':'2.0','id':1,'method':'initialize','params':{'protocolVersion':'3000'}}",
         "'protocolVersion':'2025-11-25'"},
        {"{'jsonrpc':'2.0','id':1,'method':'initialize','params':{'protocolVersion':'2026-07-28'}}",
         "'protocolVersion':'2025-11-25'"},
        {STATELESS("server/discover"), "'supportedVersions':['2026-07-28','2025-11-25',"},
        {STATELESS("server/discover"), "'resultType':'complete'"},
        {STATELESS("server/discover"), "'cacheScope':'private'"},
        {STATELESS("server/discover"), "/serverInfo':{'name':'croft'"},
        {STATELESS("ping"), "-32601"},
        {STATELESS("initialize"), "-32601"},
        {"[" STATELESS("tools/list") "]", "-32600"},
        {"{'jsonrpc':'2.0','id':1,'method':'server/discover'}", "-32602"},
        {WITH_META("tools/list", REVISION "'2026-07-28'"), "-32602"},
        {WITH_META("tools/list", REVISION "'3000'"), "-32022"},
        {WITH_META("tools/list", REVISION "'3000'"), "'2024-11-05'],'requested':'3000'}"},
        {WITH_META("ping", "'progressToken':[]"), "'result':{}"},
    };
    g_autoptr(GString) asked = g_string_new(NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *answer = ask(cases[i][0], NULL, asked);

        assert_holds(answer, cases[i][1]);
    }
    ck_assert_str_eq(asked->str, "");
}
END_TEST

START_TEST(bad_arguments_reach_no_host)
{
    static const char *const cases[][3] = {
        {"run_command", "{'sandbox':'a'}", "command\\' is required"},
        {"run_command", "{'sandbox':'a','command':'x','timeoutSeconds':0}", "from 1 to 3600"},
        {"create_sandbox", "{'access':'owner'}", "Unknown argument"},
        {"list_images", "{'a':1}", "takes cursor"},
        {"delete_sandbox", "{'sandbox':'..'}", "only dots"},
        {"detach_volume", "{'sandbox':'a','volume':'..'}", "only dots"},
        {"delete_snapshot", "{'snapshot':''}", "cannot be empty"},
    };
    g_autoptr(GString) asked = g_string_new(NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *answer = call(cases[i][0], cases[i][1], NULL, asked);

        assert_holds(answer, cases[i][2]);
        assert_holds(answer, "'isError':true");
    }
    ck_assert_str_eq(asked->str, "");
}
END_TEST

START_TEST(a_new_sandbox_is_isolated_and_has_the_hosts_defaults)
{
    static const char *const cases[][2] = {
        {"{}", "'isolated':true"},
        {"{'isolated':null}", "'isolated':true"},
        {"{'isolated':false}", "'isolated':false"},
        {"{}", "'size':'tiny'"},
        {"{'size':'large'}", "'size':'large'"},
        {"{'image':'a/b:1','entrypoint':true}", "'entrypoint':true"},
        {"{'allow':[]}", "'egress':'none'"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) asked = g_string_new(NULL);

        g_free(call("create_sandbox", cases[i][0], NULL, asked));
        assert_holds(asked->str, cases[i][1]);
    }
}
END_TEST

START_TEST(a_commands_output_comes_once_as_plain_text)
{
    static const char *const cases[][2] = {
        {"{\"exitCode\":0,\"signal\":null,\"stdout\":\"\"}", "[exit code 0]"},
        {"{\"exitCode\":3,\"stdout\":\"YQpi\",\"stderr\":\"bm8K\"}",
         "a\\nb\\n[stderr]\\nno\\n[exit code 3]"},
        {"{\"exitCode\":137,\"signal\":9,\"timedOut\":true,\"outOfMemory\":true}",
         "[exit code 137, signal 9, timed out, out of memory]"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *answer = call("run_command", "{'sandbox':'a','command':'b'}",
                                       (const char *[]){cases[i][0], NULL}, NULL);
        g_autofree char *whole = g_strdup_printf(
            "{'jsonrpc':'2.0','id':1,'result':{'content':[{'type':'text','text':'%s'}]}}",
            cases[i][1]);

        ck_assert_str_eq(answer, whole);
    }
}
END_TEST

#define PNG "{\"text\":\"<Figure>\",\"png\":\"iVBORw0K\"}"

START_TEST(a_cells_results_come_once_each_and_its_charts_as_images)
{
    static const char *const cases[][2] = {
        {"{\"stdout\":\"\",\"results\":[],\"error\":null}", "'text':'[no output]'}]"},
        {"{\"results\":[{\"text\":\"2\",\"html\":\"<b>2</b>\"}]}", "'text':'2\\n'}]"},
        {"{\"results\":[{\"text\":\"<IPython.core.display.JSON object>\",\"json\":[1]}]}",
         "'[1]\\n'"},
        {"{\"stdout\":\"a\\u0000b\",\"stderr\":\"c\",\"results\":[" PNG "]}",
         "'a\xef\xbf\xbd"
         "b\\n[stderr]\\nc\\n[results]\\n[image 1]\\n'},"
         "{'type':'image','mimeType':'image/png','data':'iVBORw0K'}]"},
        {"{\"results\":[{\"text\":\"x\",\"png\":\"bm8=\"}]}", "'text':'x\\n'}]"},
        {"{\"results\":[" PNG "," PNG "," PNG "," PNG "," PNG "," PNG "," PNG "," PNG "," PNG "]}",
         "[image 8]\\n[An image is left out"},
        {"{\"error\":{\"name\":\"E\",\"value\":\"v\",\"traceback\":\"line 1\\nE: v\"}}",
         "'[error]\\nline 1\\nE: v\\n'}]}"},
        {"{\"error\":{\"name\":\"KernelDied\",\"value\":\"v\",\"traceback\":\"\"},\"restarted\":"
         "true}",
         "KernelDied: v\\n[The kernel was restarted"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *answer = call("run_code", "{'sandbox':'a','code':'b'}",
                                       (const char *[]){cases[i][0], NULL}, NULL);

        assert_holds(answer, cases[i][1]);
    }
}
END_TEST

START_TEST(no_part_of_a_cells_output_crowds_out_another)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autofree char *filler = g_strnfill(2 * CROFT_MCP_TEXT_MAX, 'Y');

    for (int round = 0; round < ROUNDS / 10; round++) {
        int sizes[4];

        for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++)
            sizes[i] =
                g_rand_int_range(rand, 0, 2 * CROFT_MCP_TEXT_MAX) >> g_rand_int_range(rand, 0, 12);

        g_autofree char *execution = g_strdup_printf(
            "{\"stdout\":\"%.*s#1\",\"stderr\":\"%.*s#2\",\"results\":[{\"text\":\"%.*s#3\"}],"
            "\"error\":{\"name\":\"E\",\"value\":\"%.*s#4\"}}",
            sizes[0], filler, sizes[1], filler, sizes[2], filler, sizes[3], filler);
        g_autofree char *answer =
            call("run_code", "{'sandbox':'a','code':'b'}", (const char *[]){execution, NULL}, NULL);

        for (const char *const *end = (const char *[]){"#1", "#2", "#3", "#4", NULL}; *end != NULL;
             end++)
            assert_holds(answer, *end);
        ck_assert_uint_lt(strlen(answer), CROFT_MCP_TEXT_MAX + 256);
    }
}
END_TEST

/* Their names, each with a space before and after. */
static char *list_offered(const char *choice, const char *caller, const char *features)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GString) asked = g_string_new(NULL);
    Script script = {asked, (const char *[]){caller, features, NULL}, rand};
    g_autoptr(GPtrArray) tools =
        croft_mcp_catalog_list_offered(&(CroftMcpHost){exchange, &script, .choice = choice});
    GString *names = g_string_new(" ");

    for (guint i = 0; i < tools->len; i++)
        g_string_append_printf(names, "%s ", ((const CroftMcpTool *)tools->pdata[i])->name);
    return g_string_free(names, FALSE);
}

#define ALL_SCOPES "\"scopes\":[\"read\",\"exec\",\"manage\",\"ports\"]"

START_TEST(a_tool_is_offered_if_the_caller_and_the_host_can_use_it)
{
    /* The caller, the features, a tool that is offered, and one that is not. */
    static const char *const cases[][4] = {
        {"{" ALL_SCOPES "}", "{\"desktop\":false}", " build_image ", " click "},
        {"{" ALL_SCOPES "}", "{\"builds\":false}", " list_images ", " build_image "},
        {"{" ALL_SCOPES "}", "{\"code\":false}", " run_command ", " run_code "},
        {"{" ALL_SCOPES "}", "{\"ports\":false}", " click ", " host_port "},
        {"{\"scopes\":[\"read\",\"exec\"]}", "{}", " run_command ", " stop_sandbox "},
        {"{\"scopes\":[\"read\",\"manage\"]}", "{}", " cancel_build ", " build_image "},
        {"{\"sandbox\":\"a\"," ALL_SCOPES "}", "{}", " delete_sandbox ", " fork_sandbox "},
        {"{\"kind\":\"sandbox\",\"sandbox\":\"a\",\"scopes\":[\"read\"]}", "{}", " stop_sandbox ",
         " resume_sandbox "},
        {"{\"kind\":\"sandbox\",\"sandbox\":\"a\"," ALL_SCOPES "}", "{\"ports\":false}",
         " create_sandbox ", " host_port "},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *names = list_offered(NULL, cases[i][0], cases[i][1]);

        assert_holds(names, cases[i][2]);
        ck_assert_msg(strstr(names, cases[i][3]) == NULL, "%s is offered", cases[i][3]);
    }

    g_autofree char *all = list_offered("all", "{" ALL_SCOPES "}", "{\"desktop\":false}");
    g_autofree char *unanswered = list_offered(NULL, NULL, NULL);
    ck_assert_str_eq(unanswered, all);
}
END_TEST

START_TEST(a_choice_of_tools_is_checked_and_kept_to)
{
    static const char *const bad[] = {"", "files,", "file", "files,nope"};
    g_autofree char *names =
        list_offered("click, ports,click", "{" ALL_SCOPES "}", "{\"desktop\":false}");
    g_autofree char *for_reader = list_offered("click,images", "{\"scopes\":[\"read\"]}", NULL);

    ck_assert_str_eq(names, " host_port unhost_port click ");
    ck_assert_str_eq(for_reader, " list_images ");
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
        GError *error = NULL;

        ck_assert(!croft_mcp_catalog_check(&(CroftMcpHost){.choice = bad[i]}, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "groups: all, sandboxes");
    }
}
END_TEST

#define EVENT(offset, data)                                                                        \
    "id: 0\nevent: stdout\ndata: {\"offset\":" offset ",\"data\":\"" data "\"}\n\n"

START_TEST(a_jobs_output_reads_the_same_in_any_pieces)
{
    /* The sandbox has dropped 4 bytes. Then come "ab", "cd" and half of a character. */
    static const char *const answers[] = {"{\"running\":true,\"outputBytes\":9}",
                                          EVENT("4", "YWI=") EVENT("6", "Y2TD") ":\n\n", NULL};

    for (int round = 0; round < ROUNDS / 5; round++) {
        g_autofree char *answer = call("read_job", "{'sandbox':'a','pid':7}", answers, NULL);

        assert_holds(answer, "'abcd\\n[running; offset 4, nextOffset 8, outputBytes 9]'");
    }
}
END_TEST

#define LOG(state, lines, done)                                                                    \
    "{\"build\":{\"id\":\"b\",\"state\":\"" state "\",\"step\":\"RUN x\",\"error\":\"disk_full\"," \
    "\"message\":\"No room\"},\"lines\":[" lines "],\"done\":" done "}"

START_TEST(a_build_is_waited_for_and_a_failure_has_the_end_of_its_log)
{
    g_autofree char *filler = g_strnfill(CROFT_MCP_TEXT_MAX, 'Y');
    g_autofree char *first_page = g_strdup_printf(
        LOG("failed", "{\"number\":1,\"text\":\"%s\"},{\"number\":2,\"text\":\"two\"}", "false"),
        filler);
    const char *answers[] = {"{\"id\":\"b\"}",
                             LOG("running", "", "false"),
                             LOG("failed", "", "true"),
                             first_page,
                             LOG("failed", "{\"number\":3,\"text\":\"\\u001b[31mred\"}", "true"),
                             NULL};
    g_autoptr(GString) asked = g_string_new(NULL);
    g_autofree char *failed =
        call("build_image", "{'name':'a','dockerfile':'FROM b'}", answers, asked);
    g_autofree char *running =
        call("build_image", "{'name':'a','dockerfile':'FROM b','waitSeconds':0}", answers, NULL);

    assert_holds(asked->str, "POST /images/build FROM b");
    assert_holds(failed, "log:\\ntwo\\nred\\n\\nThe build failed at RUN x: No room (disk_full)");
    assert_holds(failed, "'isError':true");
    assert_holds(running, "{\\'id\\':\\'b\\',\\'state\\':\\'running\\',\\'step\\':\\'RUN x\\'}");
}
END_TEST

/* Whatever a guest makes its host say, each tool gives a result of a size that a model can use. */
START_TEST(every_tool_survives_strange_answers)
{
    static const char *const values[] = {[CROFT_MCP_STRING] = "'a'",
                                         [CROFT_MCP_INTEGER] = "1",
                                         [CROFT_MCP_BOOLEAN] = "true",
                                         [CROFT_MCP_STRINGS] = "[]",
                                         [CROFT_MCP_MAP] = "{}"};
    g_autoptr(GPtrArray) tools = croft_mcp_catalog_list_chosen(&(CroftMcpHost){NULL});
    g_autofree char *filler = g_strnfill(8 * CROFT_MCP_TEXT_MAX, 'Y');
    g_autofree char *huge = g_strdup_printf(
        "{\"stdout\":\"%s\",\"stderr\":\"%s\",\"labels\":{\"a\":\"%s\"},\"entries\":[{\"path\":"
        "\"%s\"}],\"processes\":[{\"command\":[\"%s\"]}]}",
        filler, filler, filler, filler, filler);
    const char *strange[] = {"", "[1]", "{\"processes\":[1],\"outputBytes\":-1,\"stdout\":7}",
                             huge};

    for (guint i = 0; i < tools->len; i++) {
        const CroftMcpTool *tool = tools->pdata[i];
        g_autoptr(GString) arguments = g_string_new("{");

        for (const CroftMcpParameter *each = tool->parameters; each != NULL && each->name != NULL;
             each++)
            g_string_append_printf(arguments, "%s'%s':%s", arguments->len > 1 ? "," : "",
                                   each->name, values[each->type]);
        g_string_append_c(arguments, '}');
        for (gsize j = 0; j < G_N_ELEMENTS(strange); j++) {
            g_autoptr(GString) asked = g_string_new(NULL);
            g_autofree char *answer =
                call(tool->name, arguments->str, (const char *[]){strange[j], NULL}, asked);

            ck_assert_msg(asked->len > 0, "%s: %s", tool->name, answer);
            assert_holds(answer, "'content':[{");
            ck_assert_uint_lt(strlen(answer), CROFT_MCP_TEXT_MAX + 2048);
        }
    }
}
END_TEST

CROFT_TEST_MAIN(any_bytes_become_text_that_fits, a_cut_keeps_both_ends_and_counts_the_rest,
                pages_of_lines_make_up_the_file, an_edit_changes_only_what_is_quoted,
                messages_are_answered_as_json_rpc_asks, bad_arguments_reach_no_host,
                a_new_sandbox_is_isolated_and_has_the_hosts_defaults,
                a_commands_output_comes_once_as_plain_text,
                a_cells_results_come_once_each_and_its_charts_as_images,
                no_part_of_a_cells_output_crowds_out_another,
                a_tool_is_offered_if_the_caller_and_the_host_can_use_it,
                a_choice_of_tools_is_checked_and_kept_to,
                a_jobs_output_reads_the_same_in_any_pieces,
                a_build_is_waited_for_and_a_failure_has_the_end_of_its_log,
                every_tool_survives_strange_answers)
