// SPDX-License-Identifier: LGPL-2.1-or-later
// MCP's official client, which test_mcp.py runs by name: node mcp.mjs CASE stdio|http [ARGUMENT]
// MCP_REVISION chooses between its first version and its second, which alone has 2026-07-28.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const SUPPLY = "/opt/croft/supplies/clients/";
const { MCP_URL, MCP_KEY, MCP_REVISION } = process.env;
const stateless = MCP_REVISION === "2026-07-28";
const load = (name) => createRequire(SUPPLY)(`@modelcontextprotocol/${name}`);
const { Client, StdioClientTransport, StreamableHTTPClientTransport, UnauthorizedError } =
  Object.assign(
    {},
    ...(stateless
      ? ["client", "client/stdio"]
      : ["auth", "index", "stdio", "streamableHttp"].map((name) => `sdk/client/${name}.js`)
    ).map(load),
  );

const [name, kind, argument] = process.argv.slice(2);
const TEXT_MAX = 24 * 1024;
// Emulated guests on a busy host outlast the client's own minute.
const patient = { timeout: 700_000 };
const newClient = () =>
  new Client(
    { name: "test", version: "1" },
    stateless ? { versionNegotiation: { mode: { pin: MCP_REVISION } } } : {},
  );
const client = newClient();

const connect = () =>
  client.connect(
    kind === "stdio"
      ? new StdioClientTransport({
          command: "croft",
          args: ["mcp", "--size", "tiny", "--ttl", "2h", ...(argument ? ["--all-sandboxes"] : [])],
        })
      : new StreamableHTTPClientTransport(new URL(MCP_URL), {
          requestInit: { headers: { Authorization: `Bearer ${MCP_KEY}` } },
        }),
  );

// The result's one part: an object if it is JSON, else its text or its image.
async function use(tool, args, options) {
  const request = { name: tool, arguments: args };
  const result = await (stateless
    ? client.callTool(request, { ...patient, ...options })
    : client.callTool(request, undefined, { ...patient, ...options }));
  const [content] = result.content;
  if (result.isError) throw new Error(content.text);
  assert.deepEqual([result.content.length, result.structuredContent], [1, undefined]);
  return content.text?.startsWith("{") ? JSON.parse(content.text) : (content.text ?? content);
}

const inside = (sandbox) => (tool, args, options) => use(tool, { sandbox, ...args }, options);

async function until(condition, patience = 60_000, pause = 100) {
  for (const deadline = Date.now() + patience; !(await condition()); await sleep(pause))
    assert.ok(Date.now() < deadline, `waited in vain for ${condition}`);
}

const cases = {
  async work(sandbox) {
    await connect();
    const call = inside(sandbox);
    const { tools } = await client.listTools();
    assert.equal(
      tools.some((tool) => tool.name === "handoff_session"),
      kind === "stdio",
    );
    assert.equal(
      tools.find((tool) => tool.name === "delete_sandbox").annotations.destructiveHint,
      true,
    );
    assert.equal(tools.find((tool) => tool.name === "read_file").annotations.readOnlyHint, true);
    assert.ok(tools.some((tool) => tool.name === "host_port"));
    assert.ok((await use("list_sandboxes")).sandboxes.some((each) => each.id === sandbox));
    assert.ok((await use("list_images")).images.some((image) => image.name === "base"));

    assert.equal(
      await call("run_command", {
        command: 'cat; echo " $A $USER $PWD"; printf "\\e[31mno\\377" >&2; exit 3',
        stdin: "ü",
        env: { A: "b" },
        user: "root",
        cwd: "/tmp",
      }),
      "ü b root /tmp\n[stderr]\nno\ufffd\n[exit code 3]",
    );
    const long = await call("run_command", { command: "seq 30000" });
    assert.match(long, /^1\n2\n.*bytes left out.*\n30000\n\[exit code 0\]$/s);
    assert.ok(long.length <= TEXT_MAX + "[exit code 0]".length);

    const { pid } = await call("start_job", { command: "seq 10000; exec sleep 1000" });
    await until(async () => (await call("read_job", { pid })).includes("\n10000\n[running;"));
    const all = Array.from({ length: 10000 }, (_, i) => `${i + 1}\n`).join("");
    let offset = 0;
    while (offset < all.length) {
      const page = await call("read_job", { pid, offset });
      const next = Number(page.match(/\n\[running; .*nextOffset (\d+).*\]$/)[1]);
      assert.ok(next > offset && page.startsWith(all.slice(offset, next)));
      offset = next;
    }
    assert.equal((await call("list_jobs")).jobs[0].pid, pid);

    // The wait ends only once a notification has come.
    let killed;
    const onprogress = ({ message }) => {
      killed ??= call("kill_job", { pid, signal: "KILL" }).then(() => message);
    };
    assert.match(
      await call("read_job", { pid, offset, waitSeconds: 100 }, { onprogress }),
      /^\[.*signal 9; offset/,
    );
    assert.equal(await killed, "Read a job's output");

    const path = `${kind}/a&b+ü.txt`;
    await call("write_file", { path, content: "one\r\ntwo\r\nthree\r\n" });
    assert.deepEqual(await call("edit_file", { path, oldText: "one\ntwo", newText: "1\n2" }), {
      replacements: 1,
    });
    assert.match(
      await call("read_file", { path, startLine: 2, lines: 1 }),
      /^2\r\n\[.*startLine 3\]$/,
    );
    const words = ["a", "b", "c", "d", "e", "f"];
    await call("write_file", { path: `${kind}/words`, content: words.join("") });
    await Promise.all(
      words.map((oldText) =>
        call("edit_file", { path: `${kind}/words`, oldText, newText: oldText.toUpperCase() }),
      ),
    );
    assert.equal(await call("read_file", { path: `${kind}/words` }), "ABCDEF");
    await call("delete_file", { path: `${kind}/words` });
    await call("move_file", { path, to: `${kind}/b` });
    assert.deepEqual((await call("list_files", { path: kind })).entries, [
      { path: `/home/user/${kind}/b`, type: "file", size: 13 },
    ]);
    await call("write_file", { path, content: "" });
    assert.match(await call("read_file", { path }), /empty/);
    await call("delete_file", { path: kind, recursive: true });
    await assert.rejects(call("read_file", { path }), /No such file.*\(not_found\)/);
    await assert.rejects(call("read_file", { path: "/bin/true" }), /neither text nor an image/);

    const port = await call("host_port", { port: 8000 });
    assert.match(port.url, /^https:.*-8000\..*_token=/);
    await call("unhost_port", { port: 8000 });
    assert.equal((await fetch(port.url)).status, 404);

    await assert.rejects(call("screenshot"), /status 69.*image/);
    await assert.rejects(use("show_sandbox", { sandbox: "a/../b" }), /not_found|invalid_request/);
    await assert.rejects(use("no_such_tool"), { code: -32602 });
  },

  async cancel(sandbox) {
    await connect();
    const call = inside(sandbox);
    const isRunning = async () =>
      (await call("run_command", { command: 'pgrep -fx "sleep 987"' })).endsWith("[exit code 0]");
    const control = new AbortController();
    const waiting = call(
      "run_command",
      { command: "exec sleep 987", timeoutSeconds: 900 },
      { signal: control.signal },
    );

    await until(isRunning);
    control.abort();
    await assert.rejects(waiting);
    await until(async () => !(await isRunning()));
  },

  async create() {
    await connect();
    const made = await use("create_sandbox", { labels: { by: kind }, allow: ["public.test"] });
    assert.deepEqual([made.state, made.isolated, made.allow], ["running", true, ["public.test"]]);
    assert.deepEqual([made.user, made.cwd], ["user", "/home/user"]);
    if (kind === "stdio")
      assert.equal(Math.round((Date.parse(made.expiresAt) - Date.now()) / 3_600_000), 2);
    assert.deepEqual((await use("show_sandbox", { sandbox: made.name })).labels, { by: kind });
    await use("delete_sandbox", { sandbox: made.name });
    await assert.rejects(use("show_sandbox", { sandbox: made.name }), /not_found/);
  },

  async code() {
    await connect();
    assert.ok((await client.listTools()).tools.some((tool) => tool.name === "run_code"));
    const sandbox = (await use("create_sandbox", { image: "code" })).id;
    const run = (code, args) => use("run_code", { sandbox, code, ...args });

    assert.equal(await run("x = 20"), "[no output]");
    assert.equal(await run("print('ü'); x + 1"), "ü\n[results]\n21\n");
    assert.match(await run("x / 0"), /^\[error\]\n.*ZeroDivisionError: division by zero\n$/s);
    assert.match(await run("while True: pass", { timeoutSeconds: 1 }), /TimeoutError/);

    const code = "import matplotlib.pyplot as plt; plt.plot([1, x]); plt.show()";
    const { content } = await client.callTool(
      { name: "run_code", arguments: { sandbox, code, timeoutSeconds: 300 } },
      patient,
    );
    assert.deepEqual([content.length, content[0].text], [2, "[image 1]\n"]);
    assert.equal(content[1].mimeType, "image/png");
    assert.ok(Buffer.from(content[1].data, "base64").readUInt32BE(16) > 300);
  },

  async copies() {
    await connect();
    const call = inside((await use("create_sandbox")).name);
    const note = { path: "note" };

    await call("write_file", { ...note, content: "old" });
    await call("snapshot_sandbox", { name: "mcp-old" });
    await call("write_file", { ...note, content: "new" });
    const [copy] = (await call("fork_sandbox")).sandboxes;
    assert.equal((await call("stop_sandbox")).state, "stopped");
    await assert.rejects(call("run_command", { command: "true" }), /wrong_state/);
    assert.equal((await call("resume_sandbox")).memoryRestored, true);
    await call("rollback_sandbox", { snapshot: "mcp-old" });
    assert.equal(await call("read_file", note), "old");
    assert.equal(await inside(copy.name)("read_file", note), "new");
    assert.equal(
      await inside((await use("create_sandbox", { fromSnapshot: "mcp-old" })).id)(
        "read_file",
        note,
      ),
      "old",
    );
    assert.ok((await use("list_snapshots")).snapshots.some((each) => each.name === "mcp-old"));
    await use("delete_snapshot", { snapshot: "mcp-old" });
  },

  // The client knows only the URL. The key is what its user types into the consent page.
  async oauth(sandbox) {
    const kept = {};
    const authProvider = {
      redirectUrl: "http://127.0.0.1:9/callback",
      clientMetadata: {
        client_name: "A test",
        redirect_uris: ["http://127.0.0.1:9/callback"],
        grant_types: ["authorization_code", "refresh_token"],
      },
      clientInformation: () => kept.client,
      saveClientInformation: (value) => {
        kept.client = value;
      },
      tokens: () => kept.tokens,
      saveTokens: (value) => {
        kept.tokens = value;
      },
      codeVerifier: () => kept.verifier,
      saveCodeVerifier: (value) => {
        kept.verifier = value;
      },
      redirectToAuthorization: (url) => {
        kept.page = url;
      },
    };
    const transport = () => new StreamableHTTPClientTransport(new URL(MCP_URL), { authProvider });

    const first = transport();
    await assert.rejects(
      newClient().connect(first),
      UnauthorizedError,
    );
    assert.match(await (await fetch(kept.page)).text(), /A test/);
    const consent = await fetch(new URL(kept.page.pathname, kept.page), {
      method: "POST",
      redirect: "manual",
      body: new URLSearchParams([
        ...kept.page.searchParams,
        ["key", MCP_KEY],
        ["access", "exec"],
        ["reach", "all"],
      ]),
    });
    const back = new URL(consent.headers.get("location")).searchParams;
    await first.finishAuth(stateless ? back : back.get("code"));

    await client.connect(transport());
    assert.equal(await inside(sandbox)("run_command", { command: "echo in" }), "in\n[exit code 0]");
    assert.ok(kept.tokens.expires_in <= 3600);

    // Each of these is refused, and refreshes by itself.
    const spent = kept.tokens.refresh_token;
    kept.tokens.access_token += "0";
    await Promise.all(Array.from({ length: 4 }, () => use("show_sandbox", { sandbox })));
    assert.notEqual(kept.tokens.refresh_token, spent);

    const offered = (await client.listTools()).tools.map((tool) => tool.name);
    assert.ok(offered.includes("run_command") && !offered.includes("create_sandbox"));
    await assert.rejects(use("create_sandbox"), /forbidden/);
    const headers = { Authorization: `Bearer ${kept.tokens.access_token}` };
    assert.equal((await fetch(new URL("/api/v1/sandboxes", MCP_URL), { headers })).status, 401);
  },

  async desktop(sandbox) {
    await connect();
    const call = inside(sandbox);
    const titled = (title) =>
      until(
        async () =>
          (
            await call("run_command", {
              command: "xdotool getactivewindow getwindowname",
              env: { DISPLAY: ":1" },
            })
          ).includes(title),
        240_000,
        // Asking more often takes the guest's one processor from the browser.
        5_000,
      );

    await call("write_file", {
      path: "/tmp/page.html",
      content: `<meta charset="utf-8"><title>ready</title>
      <input style="width: 95vw; height: 90vh" onclick="document.title = 'clicked'"
             onchange="document.title = 'got ' + value">`,
    });
    await call("open_url", { url: "file:///tmp/page.html" });
    await titled("ready");
    await call("click", { x: 600, y: 500 });
    await titled("clicked");
    await call("type_text", { text: '-a "$b"' });
    await call("press_key", { key: "Return" });
    await titled('got -a "$b"');

    // Each stall is longer than the display waits before it repeats a key that is down.
    await call("run_command", {
      command: `setsid timeout 600 sh -c 'until pid=$(pgrep -f "^xdotool type"); do sleep 0.2; done
        while kill -STOP $pid; do sleep 1.5; kill -CONT $pid; sleep 0.05; done' >/dev/null 2>&1 &`,
    });
    const letters = "abcdefghijklmnopqrstuvwxyz".repeat(3);
    await call("type_text", { text: `${letters}.\n` });
    await titled(`got -a "$b"${letters}.`);

    const { mimeType, data } = await call("screenshot");
    const png = Buffer.from(data, "base64");
    assert.deepEqual(
      [mimeType, png.readUInt32BE(16), png.readUInt32BE(20)],
      ["image/png", 1280, 800],
    );
  },

  // The suite cannot send a key, so it goes through a relay that adds one.
  async conformance(scenarios) {
    const relay = http
      .createServer((request, response) => {
        const headers = { ...request.headers, authorization: `Bearer ${MCP_KEY}` };
        request.pipe(
          http.request(MCP_URL, { method: request.method, headers }, (answer) => {
            answer.pipe(response.writeHead(answer.statusCode, answer.headers));
          }),
        );
      })
      .listen(0, "127.0.0.1");
    await once(relay, "listening");
    for (const scenario of scenarios.split(",")) {
      const { stdout } = await promisify(execFile)(process.execPath, [
        `${SUPPLY}node_modules/@modelcontextprotocol/conformance/dist/index.js`,
        "server",
        "--url",
        `http://127.0.0.1:${relay.address().port}/mcp`,
        "--scenario",
        scenario,
      ]);
      console.log(scenario, stdout.match(/^Passed: .*/m)[0]);
    }
    relay.close();
  },
};

try {
  await cases[name](argument);
} finally {
  await client.close();
}
