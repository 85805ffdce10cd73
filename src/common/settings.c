/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/settings.h"

#include <glib/gi18n.h>
#include <glob.h>
#include <sys/socket.h>

#include "common/paths.h"
#include "common/text.h"

#define SECTION "[Croft]"
#define FILE_BYTES_MAX CROFT_MIB
#define MONEY_MAX 1e9

typedef enum {
    BOOLEAN,
    TEXT,
    SIZE,
    DURATION,
    COUNT,
    RATIO,
    BYTES,
    BANDWIDTH,
    PATH,
    PROXY,
    URL,
    BUCKET,
    SUBNET,
    PREFIX6,
    EXCEPTIONS,
    LISTEN,
    RANGES,
    DOMAIN,
    COUNT_OR_AUTO,
    COUNT_OR_OFF,
    BYTES_OR_OFF,
    MONEY_OR_OFF,
} Type;

typedef struct {
    const char *key;
    Type type;
    gsize offset;
    const char *fallback;
    gint64 min, max;
} Setting;

#define AT(field) offsetof(CroftSettings, field)

static const Setting table[] = {
    {"AllowEmulation", BOOLEAN, AT(allow_emulation), "no"},
    {"AllowNesting", BOOLEAN, AT(allow_nesting), "no"},
    {"FastPath", BOOLEAN, AT(fast_path), "yes"},
    {"LibvirtURI", TEXT, AT(libvirt_uri), "qemu:///system"},
    {"DefaultImage", TEXT, AT(default_image), "base"},
    {"DefaultSize", SIZE, AT(default_size), "default"},
    {"DefaultIdleStop", DURATION, AT(default_idle_stop), "30min"},
    {"DefaultTTL", DURATION, AT(default_ttl), "off"},
    {"PoolSize", COUNT_OR_AUTO, AT(pool_size), "auto", 0, 256},
    {"PoolMax", COUNT_OR_AUTO, AT(pool_max), "auto", 0, 1024},
    {"TemplateSpace", BYTES, AT(template_space), "16G"},
    {"BuildCache", BYTES, AT(build_cache), "32G"},
    {"BuildsAtOnce", COUNT_OR_AUTO, AT(builds_at_once), "auto", 1, 1024},
    {"MemoryOvercommit", RATIO, AT(memory_overcommit), "4", 0, 1000},
    {"DiskOvercommit", RATIO, AT(disk_overcommit), "100", 0, 100000},
    {"MemoryReserve", BYTES, AT(memory_reserve), "512M"},
    {"DiskReserve", BYTES, AT(disk_reserve), "2G"},
    /* Above the ranges that systemd hands to containers. */
    {"QemuUserFirst", COUNT, AT(qemu_user_first), "1900000000", 1000, 2000000000},
    {"QemuUserCount", COUNT, AT(qemu_user_count), "4096", 1, 65536},
    {"Subnet", SUBNET, AT(subnet), "10.213.0.0/16", 8, 28},
    {"IPv6Prefix", PREFIX6, AT(prefix6), "", 32, 104},
    {"DefaultNetwork", BOOLEAN, AT(default_network), "yes"},
    {"NetworkExceptions", EXCEPTIONS, AT(exceptions), ""},
    {"GuestCA", PATH, AT(guest_ca), ""},
    {"GuestProxy", PROXY, AT(guest_proxy), ""},
    {"SandboxBandwidth", BANDWIDTH, AT(sandbox_bandwidth), "512M", 128 << 10, 8 * CROFT_GIB},
    {"SandboxConnections", COUNT, AT(sandbox_connections), "4096", 16, 65536},
    {"TotalConnections", COUNT_OR_AUTO, AT(total_connections), "auto", 256, 1 << 24},
    {"APIListen", LISTEN, AT(api_listen), "localhost:7470"},
    {"HostedListen", LISTEN, AT(hosted_listen), "localhost:7443"},
    {"HostedPlainListen", LISTEN, AT(hosted_plain_listen), "off"},
    {"HostedDomain", DOMAIN, AT(hosted_domain), "croft.localhost"},
    {"HostedURLPort", COUNT, AT(hosted_url_port), "0", 0, 65535},
    {"HostedAPI", BOOLEAN, AT(hosted_api), "yes"},
    {"TLSCertificate", PATH, AT(tls_certificate), ""},
    {"TLSKey", PATH, AT(tls_key), ""},
    {"TrustedProxies", RANGES, AT(trusted_proxies), ""},
    {"EdgeConnections", COUNT, AT(edge_connections), "4096", 16, 65536},
    {"EdgeAccessLog", BOOLEAN, AT(edge_access_log), "no"},
    {"OwnerRunning", COUNT_OR_OFF, AT(owner_running), "50", 0, 1000000},
    {"OwnerStartsPerMinute", COUNT_OR_OFF, AT(owner_starts_per_minute), "600", 0, 1000000},
    {"OwnerMemory", BYTES_OR_OFF, AT(owner_memory), "off"},
    {"OwnerStorage", BYTES_OR_OFF, AT(owner_storage), "off"},
    {"OwnerSnapshots", COUNT_OR_OFF, AT(owner_snapshots), "10000", 0, 1000000},
    {"GuestSnapshots", COUNT_OR_OFF, AT(guest_snapshots), "20", 0, 1000000},
    {"GuestSnapshotRatio", RATIO, AT(guest_snapshot_ratio), "2", 0, 100000},
    {"OwnerBudget", MONEY_OR_OFF, AT(owner_budget), "off"},
    {"PriceTiny", MONEY_OR_OFF, AT(prices[0]), "off"},
    {"PriceSmall", MONEY_OR_OFF, AT(prices[1]), "off"},
    {"PriceDefault", MONEY_OR_OFF, AT(prices[2]), "off"},
    {"PriceLarge", MONEY_OR_OFF, AT(prices[3]), "off"},
    {"PriceXlarge", MONEY_OR_OFF, AT(prices[4]), "off"},
    {"Currency", TEXT, AT(currency), "USD"},
    {"S3Endpoint", URL, AT(s3_endpoint), ""},
    {"S3Bucket", BUCKET, AT(s3_bucket), ""},
    {"S3Region", TEXT, AT(s3_region), "us-east-1"},
};

/* With these, a sandbox or an owner would get something else from each host. */
#define SHARED_KEYS "^(Default|Owner|Price|GuestSnapshot|(Currency|HostedDomain|S3Bucket|Subnet)$)"

static gboolean is_one_of(const char *value, const char *const *words)
{
    g_autofree char *lower = g_ascii_strdown(value, -1);

    return g_strv_contains(words, lower);
}

static gboolean is_off(const char *value)
{
    static const char *const none[] = {"off", "no", "infinity", NULL};

    return is_one_of(value, none);
}

static gboolean parse_boolean(const char *value, gboolean *result, GError **error)
{
    static const char *const yes[] = {"yes", "y", "true", "t", "on", "1", NULL};
    static const char *const no[] = {"no", "n", "false", "f", "off", "0", NULL};

    *result = is_one_of(value, yes);
    return *result || is_one_of(value, no) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("write yes or no"));
}

static gboolean parse_duration(const char *value, GTimeSpan *result, GError **error)
{
    static const char *const never[] = {"off", "no", "never", "infinity", NULL};

    *result = 0;
    if (!is_one_of(value, never) && !croft_duration_parse(value, result, error))
        return FALSE;
    return *result <= 30 * G_TIME_SPAN_DAY ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("the longest is 30 days"));
}

static gboolean parse_ratio(const Setting *setting, const char *value, double *result,
                            GError **error)
{
    char *end;

    *result = g_ascii_strtod(value, &end);
    if (*end == '\0' && *result > 0 && *result <= (double)setting->max)
        return TRUE;
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("write a number above 0 and up to %d, such as 1.5"), (int)setting->max);
}

static gboolean parse_money(const char *value, double *result, GError **error)
{
    char *end;

    *result = g_ascii_strtod(value, &end);
    if (is_off(value))
        *result = -1;
    else if (*end != '\0' || !(*result >= 0 && *result <= MONEY_MAX))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("write off, or a number from 0 to 1000000000, such as 0.05"));
    return TRUE;
}

static gboolean parse_text(const char *value, char *result, GError **error)
{
    return g_strlcpy(result, value, CROFT_SETTING_TEXT_MAX) < CROFT_SETTING_TEXT_MAX ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("the value is too long"));
}

static gboolean parse_bandwidth(const Setting *setting, const char *value, gint64 *result,
                                GError **error)
{
    *result = 0;
    return is_off(value) ||
           (croft_bytes_parse(value, result, NULL) && *result >= setting->min &&
            *result <= setting->max) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("write the bytes for one second, from 128K to 8G, or off"));
}

static gboolean check_url(const char *value, const char *example, GError **error)
{
    g_autofree char *scheme = NULL;
    g_autofree char *host = NULL;
    int port;

    return (g_uri_split_network(value, G_URI_FLAGS_NONE, &scheme, &host, &port, NULL) &&
            (g_str_equal(scheme, "http") || g_str_equal(scheme, "https")) && host[0] != '\0' &&
            port != 0 && strpbrk(value, " \t") == NULL) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("write a URL such as %s"), example);
}

static gboolean check_bucket(const char *value, GError **error)
{
    return g_regex_match_simple("^[A-Za-z0-9][\\w.-]*(/\\w[\\w.-]*)*/?$", value,
                                G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("write a bucket's name, or BUCKET/PREFIX, without s3://"));
}

static gboolean parse_prefix(const Setting *setting, const char *value, CroftRange *result,
                             GError **error)
{
    int family = setting->type == SUBNET ? AF_INET : AF_INET6;

    *result = (CroftRange){0};
    if (value[0] == '\0')
        return TRUE;
    if (!croft_range_parse(value, result, error))
        return FALSE;
    return (result->family == family && result->length >= setting->min &&
            result->length <= setting->max) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("write an %s range from /%d to /%d"),
                      family == AF_INET ? "IPv4" : "IPv6", (int)setting->min, (int)setting->max);
}

static gboolean parse_domain(const char *value, char *result, GError **error)
{
    g_autofree char *name = g_ascii_strdown(value + (g_str_has_prefix(value, "*.") ? 2 : 0), -1);

    if (g_str_has_suffix(name, "."))
        name[strlen(name) - 1] = '\0';
    if (strlen(name) > CROFT_HOSTED_DOMAIN_MAX ||
        !g_regex_match_simple("^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\\.)+"
                              "[a-z]([a-z0-9-]{0,61}[a-z0-9])?$",
                              name, G_REGEX_DOLLAR_ENDONLY, 0))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("write a domain such as sandboxes.example.org, in ASCII, without a "
                            "port, and of at most %d characters"),
                          CROFT_HOSTED_DOMAIN_MAX);
    return parse_text(name, result, error);
}

static gboolean assign(CroftSettings *settings, const Setting *setting, const char *value,
                       GError **error)
{
    void *field = (char *)settings + setting->offset;

    if (value[0] == '\0')
        value = setting->fallback;
    switch (setting->type) {
    case BOOLEAN:
        return parse_boolean(value, field, error);
    case TEXT:
        return parse_text(value, field, error);
    case PATH:
        if (value[0] != '\0' && value[0] != '/')
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("write an absolute path"));
        return parse_text(value, field, error);
    case PROXY:
        return (value[0] == '\0' || check_url(value, "http://proxy.example.org:3128", error)) &&
               parse_text(value, field, error);
    case URL:
        return (value[0] == '\0' || check_url(value, "https://s3.example.org", error)) &&
               parse_text(value, field, error);
    case BUCKET:
        return (value[0] == '\0' || check_bucket(value, error)) && parse_text(value, field, error);
    case BANDWIDTH:
        return parse_bandwidth(setting, value, field, error);
    case SUBNET:
    case PREFIX6:
        return parse_prefix(setting, value, field, error);
    case EXCEPTIONS:
        return croft_destinations_parse(value, field, error);
    case LISTEN:
        return croft_destinations_parse_listeners(value, field, error);
    case RANGES:
        return croft_destinations_parse_ranges(value, field, error);
    case DOMAIN:
        return parse_domain(value, field, error);
    case SIZE:
        return croft_size_from_name(value, field, error);
    case DURATION:
        return parse_duration(value, field, error);
    case COUNT:
        return croft_count_parse(value, setting->min, setting->max, field, error);
    case COUNT_OR_AUTO:
        *(gint64 *)field = -1;
        return g_ascii_strcasecmp(value, "auto") == 0 ||
               croft_count_parse(value, setting->min, setting->max, field, error);
    case COUNT_OR_OFF:
        *(gint64 *)field = -1;
        return is_off(value) || croft_count_parse(value, setting->min, setting->max, field, error);
    case BYTES_OR_OFF:
        *(gint64 *)field = -1;
        return is_off(value) || croft_bytes_parse(value, field, error);
    case MONEY_OR_OFF:
        return parse_money(value, field, error);
    case RATIO:
        return parse_ratio(setting, value, field, error);
    default:
        return croft_bytes_parse(value, field, error);
    }
}

void croft_settings_init(CroftSettings *settings)
{
    memset(settings, 0, sizeof *settings);
    for (gsize i = 0; i < G_N_ELEMENTS(table); i++) {
        if (!assign(settings, &table[i], "", NULL))
            g_assert_not_reached();
    }
}

/* As in an env file, a # after a blank begins a comment, unless it is within quotes. */
static char *drop_comment(char *value)
{
    char *start = value + strspn(value, " \t");
    char *closing = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;

    for (char *at = closing != NULL ? closing : value; *at != '\0'; at++) {
        if (g_ascii_isspace(at[0]) && at[1] == '#')
            at[1] = '\0';
    }
    return g_strstrip(value);
}

static char *unquote(char *value)
{
    gsize length = strlen(value);

    if (length < 2 || (value[0] != '"' && value[0] != '\'') || value[length - 1] != value[0])
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static gboolean apply_line(CroftSettings *settings, char *line, GError **error)
{
    g_autofree char *quoted = croft_quote(line);
    char *equals = strchr(line, '=');

    if (line[0] == '\0' || (line[0] == '[' && g_ascii_strcasecmp(drop_comment(line), SECTION) == 0))
        return TRUE;
    if (line[0] == '[')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is not a section: the only one is %s"), quoted, SECTION);
    if (equals == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not of the form Key=value"),
                          quoted);

    *equals = '\0';
    g_strchomp(line);
    for (gsize i = 0; i < G_N_ELEMENTS(table); i++) {
        if (g_ascii_strcasecmp(table[i].key, line) != 0)
            continue;
        if (assign(settings, &table[i], unquote(drop_comment(equals + 1)), error))
            return TRUE;
        g_prefix_error(error, "%s: ", quoted);
        return FALSE;
    }
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s names no setting: croft.conf(5) lists them"), quoted);
}

/* Their text is never decoded, so that a comment cannot keep the services from starting. */
static char *empty_comment_lines(const char *text, gsize length)
{
    g_autoptr(GRegex) comment = g_regex_new("(?<![^\r\n])[ \t]*[#;][^\r\n]*", G_REGEX_RAW, 0, NULL);

    return g_regex_replace_literal(comment, text, (gssize)length, 0, "#", 0, NULL);
}

gboolean croft_settings_apply(CroftSettings *settings, const char *path, const char *text,
                              gsize length, GError **error)
{
    if (length > FILE_BYTES_MAX || memchr(text, '\0', length) != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s: it must be UTF-8 text of at most 1 MiB"), path);

    guint bad_line;
    g_autofree char *bytes = empty_comment_lines(text, length);
    g_autofree char *decoded = croft_text_decode(bytes, strlen(bytes), &bad_line, error);
    if (decoded == NULL) {
        g_prefix_error(error, "%s:%u: ", path, bad_line);
        return FALSE;
    }

    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", decoded, 0, 0);
    g_autoptr(GString) joined = g_string_new(NULL);

    for (guint i = 0; lines[i] != NULL; i++) {
        const char *line = g_strstrip(lines[i]);
        gboolean comment = line[0] == '#' || line[0] == ';';
        gboolean continued = comment || g_str_has_suffix(line, "\\");

        if (!comment)
            g_string_append(joined, line);
        if (!comment && continued)
            joined->str[joined->len - 1] = ' ';
        if (continued && lines[i + 1] != NULL)
            continue;
        if (!apply_line(settings, g_strstrip(joined->str), error)) {
            g_prefix_error(error, "%s:%u: ", path, i + 1);
            return FALSE;
        }
        g_string_truncate(joined, 0);
    }
    return TRUE;
}

static gboolean apply_file(CroftSettings *settings, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    gsize length;

    return g_file_get_contents(path, &text, &length, error) &&
           croft_settings_apply(settings, path, text, length, error);
}

gboolean croft_settings_load(CroftSettings *settings, GError **error)
{
    g_autofree char *first = croft_path(CROFT_CONFIG_DIR "/croft.conf");
    g_autofree char *drop_ins = croft_path(CROFT_CONFIG_DIR "/croft.conf.d/*.conf");
    glob_t found = {0};
    gboolean loaded = TRUE;

    croft_settings_init(settings);
    glob(first, 0, NULL, &found);
    glob(drop_ins, GLOB_APPEND, NULL, &found);
    for (gsize i = 0; loaded && i < found.gl_pathc; i++)
        loaded = apply_file(settings, found.gl_pathv[i], error);
    globfree(&found);
    if (loaded && settings->s3_bucket[0] != '\0' && settings->s3_endpoint[0] == '\0')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s: S3Bucket needs S3Endpoint too"), first);
    return loaded;
}

static char *format_number(double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    return g_strdup(number < 0 ? "off" : g_ascii_formatd(text, sizeof text, "%.15g", number));
}

/* As it could be written, for the types that shared settings have. */
static char *format_value(const Setting *setting, const void *field)
{
    switch (setting->type) {
    case BOOLEAN:
        return g_strdup(*(const gboolean *)field ? "yes" : "no");
    case SIZE:
        return g_strdup(croft_size_name(field));
    case SUBNET:
    case PREFIX6:
        return ((const CroftRange *)field)->family != 0 ? croft_range_format(field) : g_strdup("");
    case DURATION:
        return format_number(*(const GTimeSpan *)field > 0
                                 ? (double)*(const GTimeSpan *)field / G_TIME_SPAN_SECOND
                                 : -1);
    case COUNT_OR_OFF:
    case BYTES_OR_OFF:
        return format_number((double)*(const gint64 *)field);
    case MONEY_OR_OFF:
    case RATIO:
        return format_number(*(const double *)field);
    case TEXT:
    case DOMAIN:
    case BUCKET:
        return g_strdup(field);
    default:
        g_assert_not_reached();
    }
}

GVariant *croft_settings_describe_shared(const CroftSettings *settings)
{
    g_auto(GVariantBuilder) shared = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    for (const Setting *setting = table; setting < table + G_N_ELEMENTS(table); setting++) {
        if (!g_regex_match_simple(SHARED_KEYS, setting->key, 0, 0))
            continue;

        g_autofree char *value = format_value(setting, (const char *)settings + setting->offset);
        g_variant_builder_add(&shared, "{ss}", setting->key, value);
    }
    return g_variant_builder_end(&shared);
}

static const char *find_value(GVariant *description, const char *key)
{
    const char *value = NULL;

    if (description != NULL && (g_variant_is_of_type(description, G_VARIANT_TYPE_VARDICT) ||
                                g_variant_is_of_type(description, G_VARIANT_TYPE("a{ss}"))))
        g_variant_lookup(description, key, "&s", &value);
    return value;
}

char *croft_settings_compare_shared(GVariant *wanted, GVariant *other)
{
    GString *differences = g_string_new(NULL);

    for (const Setting *setting = table; setting < table + G_N_ELEMENTS(table); setting++) {
        const char *one = find_value(wanted, setting->key), *two = find_value(other, setting->key);

        if (one != NULL && two != NULL && !g_str_equal(one, two))
            g_string_append_printf(differences, "%s%s=%s", differences->len > 0 ? ", " : "",
                                   setting->key, one);
    }
    return g_string_free(differences, differences->len == 0);
}
