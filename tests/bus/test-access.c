/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keys and hosted ports, as croft-machined judges them. The test speaks as the gateway would. */
#include "common/database.h"
#include "support/machined.h"

#define ONE "aaaaaaaaaaaaaaaaaaaa"
#define OTHER "bbbbbbbbbbbbbbbbbbbb"
#define CHAIN_ROUNDS 150
#define PORT_ROUNDS 150

static void start_with_two_sandboxes(void)
{
    machined_record(ONE, "stopped", NULL, NULL);
    machined_record(OTHER, "failed", NULL, NULL);
    machined_start("");
}

/* @arguments, each with its comma, come before the options. @key may be NULL. */
static GVariant *call_with(const char *key, const char *path, const char *method,
                           const char *arguments, const char *options, GError **error)
{
    g_autofree char *claim =
        key != NULL ? g_strdup_printf("'callerKey': <'%s'>", key) : g_strdup("");
    g_autofree char *parameters =
        g_strdup_printf("(%s @a{sv} {%s%s%s}%s)", arguments, claim,
                        claim[0] != '\0' && options[0] != '\0' ? ", " : "", options,
                        arguments[0] == '\0' ? "," : "");

    return machined_call(path, method, parameters, error);
}

static GVariant *succeed(const char *key, const char *path, const char *method,
                         const char *arguments, const char *options)
{
    g_autoptr(GError) error = NULL;
    GVariant *reply = call_with(key, path, method, arguments, options, &error);

    croft_assert_ok(reply, error);
    return reply;
}

static void refuse(const char *key, const char *path, const char *method, const char *arguments,
                   const char *options, CroftError code, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) reply = call_with(key, path, method, arguments, options, &error);

    croft_assert_error(error, code, part);
}

static char *make_key(const char *maker, const char *options)
{
    g_autoptr(GVariant) made = succeed(maker, MANAGER, "CreateKey", "", options);

    return g_strdup(croft_vardict_text(made, "key"));
}

static void assert_no_wider(GVariant *child, GVariant *parent)
{
    g_autofree const char **scopes = NULL, **parents = NULL;
    gboolean isolated = FALSE, parent_isolated = FALSE;
    const char *tie = croft_vardict_text(parent, "sandbox"),
               *end = croft_vardict_text(parent, "expiresAt");

    ck_assert(g_variant_lookup(child, "scopes", "^a&s", &scopes));
    ck_assert(g_variant_lookup(parent, "scopes", "^a&s", &parents));
    for (const char **scope = scopes; *scope != NULL; scope++)
        ck_assert(g_strv_contains(parents, *scope));
    g_variant_lookup(child, "isolated", "b", &isolated);
    g_variant_lookup(parent, "isolated", "b", &parent_isolated);
    ck_assert(isolated || !parent_isolated);
    if (tie != NULL)
        ck_assert_pstr_eq(croft_vardict_text(child, "sandbox"), tie);
    if (end != NULL)
        ck_assert(croft_vardict_text(child, "expiresAt") != NULL &&
                  strcmp(croft_vardict_text(child, "expiresAt"), end) <= 0);
}

static char *invent_options(GRand *rand)
{
    static const char *const choices[][3] = {
        {"'scopes': <['keys', 'exec']>", "'scopes': <['all']>", "'scopes': <['keys', 'ports']>"},
        {"'sandbox': <'stopped'>", "'sandbox': <'" OTHER "'>", "'sandbox': <'" ONE "'>"},
        {"'isolated': <true>", "'isolated': <false>", "'isolated': <false>"},
        {"'expiresInSeconds': <600>", "'expiresInSeconds': <'2h'>", "'expiresInSeconds': <0>"},
    };
    GString *options = g_string_new("'name': <'link'>");

    for (gsize i = 0; i < G_N_ELEMENTS(choices); i++) {
        if (g_rand_int_range(rand, 0, 3) == 0)
            g_string_append_printf(options, ", %s", choices[i][g_rand_int_range(rand, 0, 3)]);
    }
    return g_string_free(options, FALSE);
}

START_TEST(no_chain_of_keys_ever_widens_and_all_go_with_the_first)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    guint refused = 0;

    start_with_two_sandboxes();
    g_ptr_array_add(keys, make_key(NULL, ""));
    for (int round = 0; round < CHAIN_ROUNDS; round++) {
        const char *maker = keys->pdata[g_rand_int_range(rand, 0, (gint32)keys->len)];
        g_autofree char *options = invent_options(rand);
        g_autoptr(GVariant) made = call_with(maker, MANAGER, "CreateKey", "", options, NULL);

        refused += made == NULL;
        if (made == NULL)
            continue;
        g_ptr_array_add(keys, g_strdup(croft_vardict_text(made, "key")));

        g_autoptr(GVariant) parent = succeed(maker, MANAGER, "DescribeCaller", "", "");
        g_autoptr(GVariant) child =
            succeed(croft_vardict_text(made, "key"), MANAGER, "DescribeCaller", "", "");
        assert_no_wider(child, parent);
    }
    ck_assert(refused > 0 && keys->len > 1);

    g_autofree char *id = g_strdup_printf("'%.20s',", (char *)keys->pdata[0] + strlen("croft_"));
    g_variant_unref(succeed(NULL, MANAGER, "RevokeKey", id, ""));
    for (guint i = 0; i < keys->len; i++)
        refuse(keys->pdata[i], MANAGER, "DescribeCaller", "", "", CROFT_ERROR_UNAUTHORIZED,
               "revoked");
}
END_TEST

START_TEST(no_changed_or_shortened_key_passes)
{
    start_with_two_sandboxes();
    g_autofree char *key = make_key(NULL, "");
    g_autoptr(GVariant) derived = succeed(key, ON_SANDBOX(ONE), "DeriveKey", "", "");
    const char *const genuine[] = {key, croft_vardict_text(derived, "key")};

    for (gsize which = 0; which < G_N_ELEMENTS(genuine); which++) {
        g_assert(genuine[which] != NULL);
        g_variant_unref(succeed(genuine[which], ON_SANDBOX(ONE), "Describe", "", ""));
        for (gsize i = 0; genuine[which][i] != '\0'; i++) {
            g_autofree char *changed = g_strdup(genuine[which]),
                            *cut = g_strndup(genuine[which], i);

            changed[i] = changed[i] == 'b' ? 'c' : 'b';
            refuse(changed, MANAGER, "DescribeCaller", "", "", CROFT_ERROR_UNAUTHORIZED,
                   "not known");
            refuse(cut, MANAGER, "DescribeCaller", "", "", CROFT_ERROR_UNAUTHORIZED, "not known");
        }
    }
    refuse(genuine[1], ON_SANDBOX(OTHER), "Describe", "", "", CROFT_ERROR_NOT_FOUND, "no sandbox");
    refuse(genuine[1], MANAGER, "CreateKey", "", "", CROFT_ERROR_FORBIDDEN, "access token");
}
END_TEST

START_TEST(a_key_is_good_only_where_and_while_it_was_meant_to_be)
{
    start_with_two_sandboxes();
    g_autofree char *whole = make_key(NULL, ""), *mcp = make_key(NULL, "'audience': <'mcp'>");

    refuse(whole, MANAGER, "Status", "", "", CROFT_ERROR_FORBIDDEN, "administrator");
    refuse(whole, MANAGER, "CheckVisit", "'" ONE "',", "'port': <80>", CROFT_ERROR_FORBIDDEN,
           "host");
    refuse(whole, MANAGER, "CreateKey", "", "'owner': <'me'>", CROFT_ERROR_FORBIDDEN,
           "administrator");
    refuse(whole, MANAGER, "ListSandboxes", "", "'allOwners': <true>", CROFT_ERROR_FORBIDDEN,
           "root");
    refuse(whole, MANAGER, "Create", "'',", "'access': <'self'>, 'access': <'owner'>",
           CROFT_ERROR_INVALID_REQUEST, "twice");
    refuse(mcp, MANAGER, "ListSandboxes", "", "", CROFT_ERROR_UNAUTHORIZED, "/mcp");
    g_variant_unref(succeed(mcp, MANAGER, "ListSandboxes", "", "'callerAudience': <'mcp'>"));

    machined_write("UPDATE keys SET expires_at = 1");
    refuse(whole, MANAGER, "ListSandboxes", "", "", CROFT_ERROR_UNAUTHORIZED, "expired");
}
END_TEST

START_TEST(a_narrow_key_gains_nothing_from_a_sandbox_with_its_owners_rights)
{
    static const char *const limits[] = {"'scopes': <['exec', 'manage']>", "'isolated': <true>",
                                         "'expiresInSeconds': <600>"};

    start_with_two_sandboxes();
    machined_write("UPDATE sandboxes SET access = 'owner'");
    for (gsize i = 0; i < G_N_ELEMENTS(limits); i++) {
        g_autofree char *key = make_key(NULL, limits[i]);

        refuse(key, MANAGER, "Create", "'',", "'access': <'owner'>", CROFT_ERROR_FORBIDDEN,
               "more rights");
        refuse(key, ON_SANDBOX(ONE), "Run", "['id'],", "", CROFT_ERROR_FORBIDDEN, "more rights");
        refuse(key, ON_SANDBOX(ONE), "OpenTunnel", "'ssh',", "", CROFT_ERROR_FORBIDDEN,
               "more rights");
        refuse(key, ON_SANDBOX(ONE), "Fork", "", "", CROFT_ERROR_FORBIDDEN, "more rights");
        refuse(key, ON_SANDBOX(ONE), "Rollback", "", "'snapshot': <'s'>", CROFT_ERROR_FORBIDDEN,
               "more rights");
    }
}
END_TEST

START_TEST(a_derived_key_is_for_commands_and_files_alone)
{
    static const char *const refused[][2] = {
        {"SetEgress", "'egress': <'open'>"},
        {"Update", "'deleteAfterSeconds': <0>"},
        {"HostPort", "'port': <80>"},
        {"Snapshot", "'name': <'s'>"},
        {"ListPorts", ""},
        {"GetLogs", ""},
        {"Resume", ""},
        {"Delete", ""},
        {"DeriveKey", ""},
    };

    start_with_two_sandboxes();
    g_autofree char *key = make_key(NULL, "");
    g_autoptr(GVariant) derived = succeed(key, ON_SANDBOX(ONE), "DeriveKey", "", "");
    const char *token = croft_vardict_text(derived, "key");

    for (gsize i = 0; i < G_N_ELEMENTS(refused); i++)
        refuse(token, ON_SANDBOX(ONE), refused[i][0], "", refused[i][1], CROFT_ERROR_FORBIDDEN,
               "access token");
    refuse(token, ON_SANDBOX(ONE), "OpenTunnel", "'dial',", "'port': <80>", CROFT_ERROR_FORBIDDEN,
           "access token");
    refuse(token, MANAGER, "GetHistory", "'" ONE "',", "", CROFT_ERROR_FORBIDDEN, "access token");
    refuse(token, ON_SANDBOX(ONE), "Run", "['id'],", "", CROFT_ERROR_WRONG_STATE, "stopped");
}
END_TEST

static char *read_history(const char *key_options)
{
    g_autofree char *key = make_key(NULL, key_options);
    g_autoptr(GVariant) entries = succeed(key, MANAGER, "GetHistory", "'" ONE "',", "");

    return g_variant_print(entries, FALSE);
}

START_TEST(command_lines_reach_only_those_who_could_run_them)
{
    start_with_two_sandboxes();
    /* As the released version stored it. */
    machined_write(
        "INSERT INTO history (owner, sandbox, name, time, action, command) VALUES (1, '" ONE
        "', 's', unixepoch() * 1000000, 'exec', '[\"git\", \"https://u:hidden@a\"]')");

    g_autofree char *reader = read_history("'scopes': <['manage']>");
    g_autofree char *runner = read_history("'scopes': <['exec']>");
    machined_write("UPDATE sandboxes SET access = 'owner'");
    g_autofree char *outranked = read_history("'scopes': <['exec']>");

    ck_assert_msg(strstr(reader, "'exec'") != NULL && strstr(reader, "git") == NULL, "%s", reader);
    ck_assert_msg(strstr(runner, "['git', 'https://u:***@a']") != NULL, "%s", runner);
    ck_assert_str_eq(outranked, reader);
}
END_TEST

typedef struct {
    gboolean hosted;
    gboolean public;
    char token[64];
} Port;

static void change_port(GRand *rand, Port *port, int number)
{
    static const char *const changes[] = {"'localhost': <true>", "'public': <true>",
                                          "'public': <false>", "'rotate': <true>"};
    int choice = g_rand_int_range(rand, 0, G_N_ELEMENTS(changes) + 1);
    g_autofree char *only = g_strdup_printf("'port': <%d>", number);

    if (choice == G_N_ELEMENTS(changes)) {
        g_autoptr(GVariant) reply = call_with(NULL, ON_SANDBOX(ONE), "UnhostPort", "", only, NULL);

        ck_assert_int_eq(reply != NULL, port->hosted);
        *port = (Port){0};
        return;
    }

    g_autofree char *options = g_strconcat(only, ", ", changes[choice], NULL);
    g_autoptr(GVariant) reply = succeed(NULL, ON_SANDBOX(ONE), "HostPort", "", options);
    const char *token = croft_vardict_text(reply, "token");
    port->hosted = TRUE;
    port->public = choice == 1 || (port->public && choice != 2);
    ck_assert_int_eq(token == NULL, port->public);
    if (token != NULL && port->token[0] != '\0')
        ck_assert_int_eq(g_str_equal(token, port->token), choice != 3);
    if (token != NULL || choice == 3)
        g_strlcpy(port->token, token != NULL ? token : "", sizeof port->token);
}

START_TEST(a_visit_is_judged_by_the_latest_word_on_its_port)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    Port ports[3] = {0};

    start_with_two_sandboxes();
    for (int round = 0; round < PORT_ROUNDS; round++) {
        int changed = g_rand_int_range(rand, 0, 3), visited = g_rand_int_range(rand, 1, 3);
        Port before = ports[changed];

        change_port(rand, &ports[changed], changed);

        const Port *rule = ports[visited].hosted ? &ports[visited] : &ports[0];
        const char *shown =
            g_rand_boolean(rand) ? before.token : ports[g_rand_int_range(rand, 0, 3)].token;
        g_autofree char *options =
            g_strdup_printf("'port': <%d>, 'tokens': <['%s']>", visited, shown);
        if (!rule->hosted)
            refuse(NULL, MANAGER, "CheckVisit", "'" ONE "',", options, CROFT_ERROR_NOT_FOUND,
                   "hosted");
        else if (rule->public || g_str_equal(shown, rule->token))
            g_variant_unref(succeed(NULL, MANAGER, "CheckVisit", "'" ONE "',", options));
        else
            refuse(NULL, MANAGER, "CheckVisit", "'" ONE "',", options, CROFT_ERROR_UNAUTHORIZED,
                   "private");
    }
}
END_TEST

#define LATER "UPDATE keys SET refreshed_at = refreshed_at - 31000000"
#define AT_MCP "'callerAudience': <'mcp'>"

/* @method is IssueTokens or RefreshTokens. */
static GVariant *get_tokens(const char *method, const char *grant, const char *client, int seconds,
                            GError **error)
{
    g_autofree char *parameters =
        g_strdup_printf("('%s', '%s', {'lifeSeconds': <%d>})", grant, client, seconds);

    return machined_call(MANAGER, method, parameters, error);
}

static GVariant *refresh(GVariant *tokens, GError **error)
{
    return get_tokens("RefreshTokens", croft_vardict_text(tokens, "refreshToken"), "app", 60,
                      error);
}

static void refuse_refresh(GVariant *tokens, const char *part)
{
    GError *error = NULL;

    ck_assert_ptr_null(refresh(tokens, &error));
    croft_assert_error(error, CROFT_ERROR_UNAUTHORIZED, part);
}

static GVariant *issue_tokens(const char *parent, int seconds)
{
    g_autofree char *key = make_key(parent, "'audience': <'mcp'>");
    g_autoptr(GError) error = NULL;
    GVariant *tokens = get_tokens("IssueTokens", key, "app", seconds, &error);

    croft_assert_ok(tokens, error);
    return tokens;
}

/* The id of the key that the access token stands for, or NULL. */
static char *identify(GVariant *tokens)
{
    g_autoptr(GVariant) caller = call_with(croft_vardict_text(tokens, "accessToken"), MANAGER,
                                           "DescribeCaller", "", AT_MCP, NULL);

    return caller != NULL ? g_strdup(croft_vardict_text(caller, "key")) : NULL;
}

START_TEST(a_refresh_token_works_once_and_keeps_the_caller)
{
    start_with_two_sandboxes();
    g_autoptr(GVariant) first = issue_tokens(NULL, 60);
    g_autoptr(GVariant) second = refresh(first, NULL);
    /* Refreshes that race each other. */
    g_autoptr(GVariant) overtaking = refresh(second, NULL);
    g_autoptr(GVariant) overtaken = refresh(first, NULL);
    g_autofree char *before = identify(first), *after = identify(second);

    ck_assert_ptr_nonnull(before);
    ck_assert_pstr_eq(before, after);
    ck_assert_str_ne(croft_vardict_text(first, "refreshToken"),
                     croft_vardict_text(second, "refreshToken"));
    refuse(croft_vardict_text(second, "accessToken"), MANAGER, "ListSandboxes", "", "",
           CROFT_ERROR_UNAUTHORIZED, "/mcp");

    ck_assert(overtaking != NULL && overtaken != NULL);
    machined_write(LATER);
    g_autoptr(GVariant) third = refresh(overtaken, NULL);
    ck_assert_ptr_nonnull(third);
    refuse_refresh(first, "used before");
    ck_assert_ptr_null(identify(third));
    refuse_refresh(third, "revoked");

    g_autoptr(GVariant) old = issue_tokens(NULL, 60);
    g_autoptr(GVariant) new = refresh(old, NULL);
    machined_write(LATER);
    refuse_refresh(old, "used before");
    refuse_refresh(new, "revoked");
}
END_TEST

START_TEST(tokens_end_with_their_key)
{
    start_with_two_sandboxes();
    g_autofree char *parent = make_key(NULL, "'expiresInSeconds': <30>");
    g_autoptr(GVariant) caller = succeed(parent, MANAGER, "DescribeCaller", "", "");
    g_autoptr(GVariant) tokens = issue_tokens(parent, 3600);
    g_autoptr(GVariant) other = issue_tokens(NULL, 0);
    g_autofree char *id = g_strdup_printf("'%s',", croft_vardict_text(caller, "key"));

    ck_assert_str_eq(croft_vardict_text(tokens, "expiresAt"),
                     croft_vardict_text(caller, "expiresAt"));
    g_variant_unref(succeed(NULL, MANAGER, "RevokeKey", id, ""));
    ck_assert_ptr_null(identify(tokens));
    refuse_refresh(tokens, "revoked");
    machined_write("UPDATE keys SET expires_at = 1");
    ck_assert_ptr_null(identify(other));
    refuse_refresh(other, "has ended");
}
END_TEST

START_TEST(an_expired_access_token_finishes_a_request_and_begins_none)
{
    start_with_two_sandboxes();
    g_autoptr(GVariant) tokens = issue_tokens(NULL, 1);
    const char *access = croft_vardict_text(tokens, "accessToken");

    g_usleep(G_TIME_SPAN_SECOND);
    refuse(access, MANAGER, "DescribeCaller", "", AT_MCP, CROFT_ERROR_UNAUTHORIZED, "expired");
    g_variant_unref(succeed(access, MANAGER, "ListSandboxes", "", AT_MCP));
    ck_assert_ptr_null(get_tokens("IssueTokens", access, "app", 0, NULL));

    g_autoptr(GVariant) fresh = refresh(tokens, NULL);
    g_autofree char *id = identify(fresh);
    ck_assert_ptr_nonnull(id);
}
END_TEST

START_TEST(no_changed_or_misplaced_token_passes_or_does_harm)
{
    start_with_two_sandboxes();
    g_autoptr(GVariant) tokens = issue_tokens(NULL, 600);
    const char *access = croft_vardict_text(tokens, "accessToken");
    const char *token = croft_vardict_text(tokens, "refreshToken");

    for (gsize i = 0; i < strlen(access); i++) {
        g_autofree char *changed = g_strdup(access), *cut = g_strndup(access, i);

        changed[i] = changed[i] == '9' ? '0' : '9';
        refuse(changed, MANAGER, "ListSandboxes", "", AT_MCP, CROFT_ERROR_UNAUTHORIZED, "known");
        refuse(cut, MANAGER, "ListSandboxes", "", AT_MCP, CROFT_ERROR_UNAUTHORIZED, "known");
    }
    for (gsize i = 0; i < strlen(token); i++) {
        g_autofree char *changed = g_strdup(token), *cut = g_strndup(token, i);

        changed[i] = changed[i] == '9' ? '0' : '9';
        ck_assert_ptr_null(get_tokens("RefreshTokens", changed, "app", 0, NULL));
        ck_assert_ptr_null(get_tokens("RefreshTokens", cut, "app", 0, NULL));
    }
    ck_assert_ptr_null(get_tokens("RefreshTokens", token, "another", 0, NULL));
    ck_assert_ptr_null(get_tokens("RefreshTokens", access, "", 0, NULL));
    refuse(token, MANAGER, "ListSandboxes", "", AT_MCP, CROFT_ERROR_UNAUTHORIZED, "known");

    g_autoptr(GVariant) next = refresh(tokens, NULL);
    ck_assert_ptr_nonnull(next);
}
END_TEST

static void assert_use(const char *code, const char *options, const char *expected)
{
    g_autofree char *parameters = g_strdup_printf("('%s', @a{sv} {%s})", code, options);
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) use = machined_call(MANAGER, "UseCode", parameters, &error);

    croft_assert_ok(use, error);

    g_autofree char *text = g_variant_print(use, FALSE);
    ck_assert_str_eq(text, expected);
}

START_TEST(a_code_tells_whether_it_was_spent_and_on_which_key)
{
    const char *consent = "({'owner': <'ann'>}, @a{sv} {})";
    g_autoptr(GError) error = NULL;

    machined_start("");

    g_autoptr(GVariant) issued = machined_call(MANAGER, "IssueCode", consent, NULL);
    const char *code = g_variant_get_string(issued, NULL);
    assert_use(code, "", "{'consent': <{'owner': <'ann'>}>, 'spent': <false>}");
    assert_use(code, "'spend': <true>", "{'consent': <{'owner': <'ann'>}>, 'spent': <false>}");
    assert_use(code, "'key': <'k'>", "{'consent': <{'owner': <'ann'>}>, 'spent': <true>}");
    assert_use(code, "'spend': <true>",
               "{'consent': <{'owner': <'ann'>}>, 'spent': <true>, 'key': <'k'>}");
    ck_assert_ptr_null(machined_call(MANAGER, "UseCode", "('0', @a{sv} {})", &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "not known");

    for (int count = 1; count < 32; count++)
        g_variant_unref(machined_call(MANAGER, "IssueCode", consent, NULL));
    ck_assert_ptr_null(machined_call(MANAGER, "IssueCode", consent, &error));
    croft_assert_error(error, CROFT_ERROR_RATE_LIMITED, "32 programs");
}
END_TEST

START_TEST(features_follow_the_hosts_images)
{
    snapshotd_import_image("full-agents", "image.tar");
    machined_start("");

    g_autoptr(GVariant) features = succeed(NULL, MANAGER, "DescribeFeatures", "", "");
    g_autofree char *text = g_variant_print(features, FALSE);
    ck_assert_str_eq(text,
                     "{'builds': <false>, 'code': <false>, 'desktop': <true>, 'ports': <false>}");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    machined_up, machined_down, no_chain_of_keys_ever_widens_and_all_go_with_the_first,
    no_changed_or_shortened_key_passes, a_key_is_good_only_where_and_while_it_was_meant_to_be,
    a_narrow_key_gains_nothing_from_a_sandbox_with_its_owners_rights,
    a_derived_key_is_for_commands_and_files_alone,
    a_code_tells_whether_it_was_spent_and_on_which_key,
    command_lines_reach_only_those_who_could_run_them,
    a_visit_is_judged_by_the_latest_word_on_its_port,
    a_refresh_token_works_once_and_keeps_the_caller, tokens_end_with_their_key,
    an_expired_access_token_finishes_a_request_and_begins_none,
    no_changed_or_misplaced_token_passes_or_does_harm, features_follow_the_hosts_images)
