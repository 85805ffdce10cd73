// SPDX-License-Identifier: LGPL-2.1-or-later
// Programs written for E2B's SDK, which test_e2b.py runs by name: node e2b.mjs CASE [ARGUMENT]
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const sdk = process.argv[2] === "older" ? "e2b-older" : "e2b";
const e2b = await import(`/opt/croft/supplies/clients/node_modules/${sdk}/dist/index.mjs`);

// Without these the SDK would call E2B's own service.
for (const name of ["E2B_API_URL", "E2B_VOLUME_API_URL", "E2B_DOMAIN"])
  assert.match(process.env[name], /127\.0\.0\.1|localhost/);
assert.match(process.env.E2B_API_KEY, /^(croft|e2b)_/);

const { Sandbox } = e2b;
// Emulated guests on a busy host outlast the SDK's own minute.
const patient = { requestTimeoutMs: 240_000 };
const HOUR = 3_600_000;

async function until(condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(50))
    assert.ok(Date.now() < deadline, `waited in vain for ${condition}`);
}

const output = async (sandbox, ...words) => (await sandbox.commands.run(...words)).stdout.trim();
const ids = async (options) => (await Sandbox.list(options).nextItems()).map((s) => s.sandboxId);
const minutesLeft = async (sandbox) =>
  Math.round(((await sandbox.getInfo()).endAt - Date.now()) / 60_000);
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

async function serve(sandbox) {
  await sandbox.files.write("site/index.html", sandbox.sandboxId);
  const server = await sandbox.commands.run(
    `exec perl -MIO::Socket::INET -e '
      $| = 1; $s = IO::Socket::INET->new(Listen => 5, LocalAddr => "127.0.0.1:8000"); print "up";
      while ($c = $s->accept) {
        while (($_ = <$c>) =~ /\\S/) { $host = $_ if /^host:/ }
        open F, "site/index.html"; $page = <F>;
        print $c "HTTP/1.0 200 OK\\r\\nseen-$host\\r\\n$page"; close $c
      }'`,
    { background: true, timeoutMs: 0 },
  );
  await until(() => server.stdout === "up");
  await server.disconnect();
  return server.pid;
}

const visit = (sandbox, headers) => fetch(`https://${sandbox.getHost(8000)}/`, { headers });

async function assertGone(sandbox) {
  const response = await visit(sandbox);
  assert.equal(response.status, 502);
  assert.partialDeepStrictEqual(await response.json(), {
    sandboxId: sandbox.sandboxId,
    message: "The sandbox was not found",
    code: 502,
  });
}

const cases = {
  async create() {
    const sandbox = await Sandbox.create({
      ...patient,
      timeoutMs: HOUR,
      envs: { SHARED: "from create" },
      metadata: { job: "a&b=c %41 ü+" },
    });
    console.log(sandbox.sandboxId);
  },

  async commands(id) {
    const sandbox = await Sandbox.connect(id);
    const { commands } = sandbox;

    let streamed = "";
    const result = await commands.run('echo "$SHARED, $OWN, $PWD, $USER ü"; echo warning >&2', {
      envs: { OWN: "own" },
      cwd: "/tmp",
      user: "root",
      onStdout: (text) => {
        streamed += text;
      },
    });
    assert.deepEqual(result, {
      exitCode: 0,
      error: undefined,
      stdout: "from create, own, /tmp, root ü\n",
      stderr: "warning\n",
    });
    assert.equal(streamed, result.stdout);
    assert.equal(
      await output(sandbox, "cat; echo $USER $PWD $SHARED", { envs: { SHARED: "own" } }),
      "user /home/user own",
    );
    await sandbox.git.init("repository");
    assert.equal((await sandbox.git.status("repository")).isClean, true);
    assert.equal((await commands.run("head -c 3000000 /dev/zero")).stdout.length, 3_000_000);
    await assert.rejects(commands.run("echo out; exit 3"), {
      name: "CommandExitError",
      exitCode: 3,
      stdout: "out\n",
      error: "exit status 3",
    });
    await assert.rejects(commands.run("true", { user: "nobody-here" }), /nobody-here/);

    await assert.rejects(commands.run("sleep 1000", { timeoutMs: 300 }), e2b.TimeoutError);
    await until(async () => (await commands.list()).length === 0);

    // A command outlives its stream, and a new one has only what comes after it.
    const cat = await commands.run("cat", {
      background: true,
      stdin: true,
      envs: { A: "b" },
      cwd: "/tmp",
    });
    await commands.sendStdin(cat.pid, "one ");
    await until(() => cat.stdout === "one ");
    await cat.disconnect();
    assert.deepEqual(await commands.list(), [
      { pid: cat.pid, cmd: "/bin/bash", args: ["-l", "-c", "cat"], envs: { A: "b" }, cwd: "/tmp" },
    ]);
    const again = await commands.connect(cat.pid);
    await again.sendStdin("two");
    await again.closeStdin();
    assert.equal((await again.wait()).stdout, "two");
    await assert.rejects(commands.connect(cat.pid), e2b.NotFoundError);

    const reader = await commands.run("cat", { background: true, stdin: true });
    const input = commands.streamInput(reader.pid);
    await input.send("first ");
    await until(() => reader.stdout === "first ");
    await input.send(Buffer.from("second"));
    await input.close();
    await reader.closeStdin();
    assert.equal((await reader.wait()).stdout, "first second");
    await assert.rejects(commands.streamInput(reader.pid).close(), e2b.NotFoundError);

    const sleeper = await commands.run("sleep 1000", { background: true });
    await assert.rejects(sleeper.sendStdin("x"), e2b.InvalidArgumentError);
    assert.equal(await sleeper.kill(), true);
    await assert.rejects(sleeper.wait(), { exitCode: -1, error: "signal: killed" });
    assert.equal(await commands.kill(sleeper.pid), false);
    assert.equal(await commands.kill(999_999), false);

    let screen = "";
    const onData = (bytes) => {
      screen += Buffer.from(bytes);
    };
    const type = (pid, text) => sandbox.pty.sendInput(pid, Buffer.from(text));
    const { pid } = await sandbox.pty.create({ cols: 90, rows: 30, onData }).then(async (first) => {
      await type(first.pid, "stty size\n");
      await until(() => screen.includes("30 90"));
      await first.disconnect();
      return first;
    });
    const terminal = await sandbox.pty.connect(pid, { onData });
    await sandbox.pty.resize(pid, { cols: 100, rows: 40 });
    await type(pid, "stty size; exit 7\n");
    await assert.rejects(terminal.wait(), { exitCode: 7 });
    assert.match(screen, /40 100/);
  },

  async files(id) {
    const sandbox = await Sandbox.connect(id);
    const { files } = sandbox;

    assert.equal(await files.makeDir("work/deep"), true);
    assert.equal(await files.makeDir("work/deep"), false);
    const events = [];
    const watch = await files.watchDir("work", (e) => events.push(`${e.type} ${e.name}`), {
      recursive: true,
    });

    const odd = 'work/a "b" ü+%41;\\.txt';
    const written = await files.write([
      { path: odd, data: "odd" },
      { path: "work/deep/empty", data: "" },
    ]);
    assert.deepEqual(
      written.map((f) => f.path),
      [`/home/user/${odd}`, "/home/user/work/deep/empty"],
    );
    assert.equal(await files.read(odd), "odd");
    assert.equal(await files.read("~/work/deep/empty"), "");
    await until(() => events.includes("create deep/empty") && events.includes("write deep/empty"));
    await files.write(odd, "new");

    const moved = await files.rename(odd, "work/new/b.txt");
    assert.ok(Math.abs(moved.modifiedTime - Date.now()) < HOUR);
    assert.deepEqual(
      { ...moved, modifiedTime: 0 },
      {
        name: "b.txt",
        type: "file",
        path: "/home/user/work/new/b.txt",
        size: 3,
        mode: 0o644,
        permissions: "-rw-r--r--",
        owner: "user",
        group: "user",
        modifiedTime: 0,
        symlinkTarget: undefined,
        metadata: undefined,
      },
    );
    await sandbox.commands.run("ln -s deep work/link");
    assert.equal((await files.getInfo("work/link")).symlinkTarget, "/home/user/work/deep");
    const names = async (depth) =>
      (await files.list("work", { depth })).map((e) => `${e.type} ${e.name}`).sort();
    assert.deepEqual(await names(1), ["dir deep", "dir new", "symlink link"]);
    assert.deepEqual(await names(2), [
      "dir deep",
      "dir new",
      "file b.txt",
      "file empty",
      "symlink link",
    ]);
    await files.remove("work/deep");
    await files.remove("work/deep");
    assert.equal(await files.exists("work/deep"), false);
    await until(() => events.includes("remove deep") && events.includes(`rename ${odd.slice(5)}`));
    assert.deepEqual(
      events.filter((event) => /\.croft|#/.test(event)),
      [],
    );
    await watch.stop();

    const bytes = Buffer.concat([randomBytes(700_000), Buffer.alloc(1 << 20)]);
    for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
      const path = `bytes-${Object.keys(options)}`;
      await files.write(
        path,
        options.gzip ? new Blob([bytes]).stream() : new Blob([bytes]),
        options,
      );
      assert.equal(sha256(await files.read(path, { format: "bytes" })), sha256(bytes));
    }

    await files.write("/root/secret", "x", { user: "root" });
    assert.equal((await files.getInfo("/root/secret", { user: "root" })).owner, "root");
    assert.equal(await files.read("/root/secret"), "x");
    await assert.rejects(files.write("/root/secret/big", new Blob([bytes])), /Not a directory/);
    await assert.rejects(files.read("work"), e2b.InvalidArgumentError);
    for (const call of [
      () => files.read("nope"),
      () => files.list("nope"),
      () => files.rename("nope", "x"),
      () => files.watchDir("nope", () => {}),
    ])
      await assert.rejects(call, e2b.FileNotFoundError);
  },

  async signed(id) {
    const sandbox = await Sandbox.connect(id);
    const path = "signed/a b+ü:read:.txt";
    const upload = (url, name) => {
      const body = new FormData();
      body.append("file", new Blob(["sent"]), name);
      return fetch(url, { method: "POST", body });
    };

    const written = await upload(await sandbox.uploadUrl(path, { user: "root" }), "unused");
    assert.equal((await written.json())[0].path, `/root/${path}`);
    assert.equal((await upload(await sandbox.uploadUrl(), "signed/named")).status, 200);
    assert.equal(await sandbox.files.read("signed/named"), "sent");

    const url = await sandbox.downloadUrl(path, { user: "root", useSignatureExpiration: 600 });
    const download = await fetch(url);
    assert.equal(await download.text(), "sent");
    assert.equal(download.headers.get("access-control-allow-origin"), "*");
    assert.match(download.headers.get("content-disposition"), /^attachment.*a%20b/);

    // A signature is for one path, user, operation and expiry.
    assert.equal((await upload(url, "unused")).status, 401);
    for (const [name, value] of [
      ["path", "/etc/shadow"],
      ["username", "user"],
      ["signature_expiration", "9999999999"],
      ["signature", ""],
    ]) {
      const changed = new URL(url);
      changed.searchParams.set(name, value);
      assert.equal((await fetch(changed)).status, 401, name);
    }
    const late = await fetch(await sandbox.downloadUrl(path, { useSignatureExpiration: -10 }));
    assert.deepEqual(await late.json(), { code: 401, message: "signature is already expired" });
    assert.equal((await fetch(await sandbox.downloadUrl("nope"))).status, 404);
    await sandbox.files.remove("signed");
    console.log(url);
  },

  async volumes() {
    const { Volume } = e2b;
    const volume = await Volume.create("From_node");
    const bytes = randomBytes(300_000);

    assert.partialDeepStrictEqual(await volume.makeDir("/a/b", { force: true, mode: 0o777 }), {
      name: "b",
      path: "/a/b",
      type: "directory",
      mode: 0o777,
    });
    await volume.writeFile("/a/b/ü +", new Blob([bytes]).stream());
    assert.equal(sha256(await volume.readFile("/a/b/ü +", { format: "bytes" })), sha256(bytes));
    await volume.writeFile("/empty", "");
    assert.equal(await volume.readFile("/empty"), "");
    const changed = await volume.updateMetadata("/empty", { uid: 7, mode: 0o600 });
    assert.deepEqual([changed.uid, changed.gid, changed.mode], [7, 1000, 0o600]);
    assert.ok(Math.abs(changed.mtime - Date.now()) < HOUR);
    await assert.rejects(volume.readFile("/nope"), e2b.VolumePathNotFoundError);

    await assert.rejects(Sandbox.create({ volumeMounts: { "/v": "nope" } }), /404.*nope/);
    await assert.rejects(Sandbox.create({ volumeMounts: { "/v:ro": volume } }), /400.*colon/);
    const sandbox = await Sandbox.create({ ...patient, volumeMounts: { "/mnt/v": volume } });
    assert.equal(await output(sandbox, "sha256sum </mnt/v/a/b/ü*"), `${sha256(bytes)}  -`);
    await sandbox.kill();

    const again = await Volume.connect(volume.volumeId);
    await again.remove("/a");
    assert.deepEqual(
      (await again.list("/", { depth: 3 })).map((entry) => entry.path),
      ["/empty"],
    );
    assert.equal(await Volume.destroy(volume.volumeId), true);
    assert.equal(await Volume.destroy(volume.volumeId), false);
  },

  async older(id) {
    await assert.rejects(
      async () => Sandbox.connect(id, { apiKey: "croft_0123_4567" }),
      /Invalid API key format/,
    );
    const sandbox = await Sandbox.create({ ...patient, envs: { A: "b" }, secure: true });
    await sandbox.files.write("/app/note", "old");
    assert.equal(await output(sandbox, "cat /app/note; echo $A"), "oldb");
    assert.ok((await ids()).includes(sandbox.sandboxId));
    await sandbox.pause();
    await sandbox.connect();
    assert.equal(await (await fetch(await sandbox.downloadUrl("/app/note"))).text(), "old");
    await sandbox.kill();
  },

  async network(id) {
    const sandbox = await Sandbox.connect(id);
    const reach = () =>
      output(
        sandbox,
        "for h in public.test other.test; do (exec 3<>/dev/tcp/$h/80) && echo $h; done; true",
      );

    assert.equal(await reach(), "public.test\nother.test");
    await sandbox.updateNetwork({ allowOut: ["other.test"], denyOut: [e2b.ALL_TRAFFIC] });
    assert.equal(await reach(), "other.test");
    assert.deepEqual((await sandbox.getInfo()).network.allowOut, ["other.test"]);
    await sandbox.updateNetwork({ denyOut: ["203.0.113.10"] });
    assert.equal(await reach(), "other.test");
    const rules = { denyOut: ["203.0.113.0/24"], allowOut: ["203.0.113.10"] };
    await sandbox.updateNetwork(rules);
    assert.equal(await reach(), "public.test");
    assert.partialDeepStrictEqual((await sandbox.getInfo()).network, rules);
    await assert.rejects(sandbox.updateNetwork({ denyOut: ["other.test"] }), /400.*no domains/);
    await sandbox.updateNetwork({ allowInternetAccess: false });
    assert.equal(await reach(), "");
    await sandbox.updateNetwork({});
    assert.equal((await sandbox.getInfo()).network.denyOut, undefined);
  },

  async refusals() {
    const unserved = /501: Croft does not serve E2B's/;

    for (const options of [
      { network: { egressProxy: { address: "proxy.test:1080" } } },
      { mcp: {}, template: "base" },
    ])
      await assert.rejects(Sandbox.create(options), unserved);
    await assert.rejects(e2b.Secret.create("s", "value"), unserved);

    await assert.rejects(Sandbox.create("no-such-template"), /404.*no-such-template/);
    await assert.rejects(Sandbox.create({ metadata: { "e2b.onTimeout": "x" } }), /400.*reserved/);
    await assert.rejects(Sandbox.create({ timeoutMs: 1e12 }), /400.*timeout/);
    await assert.rejects(Sandbox.create({ apiKey: "e2b_0123" }), e2b.AuthenticationError);
  },

  async foreign(id) {
    assert.ok(!(await ids()).includes(id));
    assert.equal(await Sandbox.kill(id), false);
    await assert.rejects(Sandbox.connect(id), e2b.SandboxNotFoundError);
  },

  async lifecycle(sharedId) {
    const sandbox = await Sandbox.create({ ...patient, metadata: { job: "other" } });
    const id = sandbox.sandboxId;
    const info = await sandbox.getInfo();
    assert.deepEqual(
      [info.state, info.templateId, info.metadata, info.lifecycle.onTimeout],
      ["running", "base", { job: "other" }, "kill"],
    );
    assert.equal(await minutesLeft(sandbox), 5);
    await sandbox.setTimeout(HOUR);
    await sandbox.connect({ timeoutMs: 1000 });
    assert.equal(await minutesLeft(sandbox), 60);
    const [metrics] = await sandbox.getMetrics();
    assert.ok(
      metrics.memUsed > 0 && metrics.memTotal === info.memoryMB << 20 && metrics.cpuUsedPct <= 100,
    );

    assert.deepEqual(await ids({ query: { metadata: { job: "a&b=c %41 ü+" } } }), [sharedId]);
    assert.deepEqual(await ids({ order: "asc" }), [sharedId, id]);
    assert.deepEqual(await ids({ query: { startedAfter: new Date(info.startedAt - 1) } }), [id]);
    const pages = [];
    for (const list = Sandbox.list({ limit: 1 }); list.hasNext;)
      pages.push((await list.nextItems()).map((s) => s.sandboxId));
    assert.deepEqual(pages, [[id], [sharedId]]);

    const pid = await serve(sandbox);
    assert.equal(await (await visit(sandbox)).text(), id);
    assert.deepEqual(await (await fetch(`https://${sandbox.getHost(8001)}/`)).json(), {
      sandboxId: id,
      message: "The sandbox is running but port is not open",
      port: 8001,
      code: 502,
    });

    assert.equal(await sandbox.pause(), true);
    await assertGone(sandbox);
    assert.equal(await sandbox.pause(), false);
    assert.equal(await sandbox.isRunning(), false);
    assert.deepEqual(await ids({ query: { state: ["paused"] } }), [id]);
    await assert.rejects(sandbox.commands.run("true"), e2b.SandboxNotRunningError);
    await sandbox.connect({ timeoutMs: HOUR / 2 });
    assert.equal(await minutesLeft(sandbox), 30);
    assert.equal(await (await visit(sandbox)).text(), id);

    const [copy] = await sandbox.fork({ timeoutMs: HOUR });
    assert.deepEqual(
      (await copy.commands.list()).map((p) => p.pid),
      [pid],
    );
    assert.equal(
      (await copy.commands.run("echo $E2B_SANDBOX $E2B_SANDBOX_ID $E2B_TEMPLATE_ID")).stdout,
      `true ${copy.sandboxId} base\n`,
    );
    await copy.files.write("site/index.html", "copy");
    assert.equal(await (await visit(copy)).text(), "copy");
    assert.equal(await minutesLeft(copy), 60);
    await copy.setTimeout(0);
    await until(async () => !(await ids()).includes(copy.sandboxId));

    const { snapshotId } = await sandbox.createSnapshot({ name: "My_state" });
    assert.deepEqual(
      (await sandbox.listSnapshots().nextItems()).map((s) => s.snapshotId),
      [snapshotId],
    );
    assert.equal(await sandbox.kill(), true);
    assert.equal(await sandbox.kill(), false);
    assert.equal(await sandbox.isRunning(), false);
    await assertGone(sandbox);
    await assert.rejects(sandbox.files.exists("site"), e2b.SandboxNotRunningError);

    const reached = { maskRequestHost: "localhost:${PORT}", httpsPorts: [443, 8443] };
    const restored = await Sandbox.create(snapshotId, {
      ...patient,
      allowInternetAccess: false,
      network: { allowPublicTraffic: false, ...reached },
      lifecycle: { onTimeout: "pause", autoResume: true },
    });
    assert.partialDeepStrictEqual(await restored.getInfo(), {
      allowInternetAccess: false,
      network: reached,
      lifecycle: { autoResume: true },
    });
    const isPaused = async () => (await restored.getInfo()).state === "paused";
    await restored.setTimeout(0);
    await until(isPaused);
    assert.equal((await visit(restored)).status, 403);
    const page = await visit(restored, { accept: "text/html" });
    assert.match(await page.text(), /HTTP 403$/);
    assert.ok(await isPaused());

    const woken = await visit(restored, {
      "e2b-traffic-access-token": restored.trafficAccessToken,
    });
    assert.equal(woken.headers.get("seen-host"), "localhost:8000");
    assert.equal(await woken.text(), id);
    assert.equal(await minutesLeft(restored), 5);
    assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
    assert.equal(await Sandbox.deleteSnapshot(snapshotId), false);
    await restored.kill();
  },

  async timeouts() {
    const sandbox = await Sandbox.create({ ...patient, lifecycle: { onTimeout: "pause" } });
    await sandbox.files.write("/tmp/kept", "kept");
    const waiting = await sandbox.commands.run("sleep 1000", { background: true, timeoutMs: 0 });
    await sandbox.setTimeout(1000);
    await assert.rejects(waiting.wait(), e2b.SandboxNotRunningError);
    await until(async () => (await sandbox.getInfo()).state === "paused");
    await sandbox.connect({ timeoutMs: HOUR });
    assert.equal(await minutesLeft(sandbox), 60);
    assert.equal(await sandbox.files.read("/tmp/kept"), "kept");
    assert.equal(await waiting.kill(), true);

    // Long enough for a keepalive.
    assert.equal(await output(sandbox, "sleep 17; echo awake"), "awake");

    await sandbox.pause();
    await sandbox.connect({ onResume: "reboot" });
    assert.deepEqual(await sandbox.commands.list(), []);
  },

  async snapshots() {
    const sandbox = await Sandbox.create(patient);
    const made = [];
    for (const [text, name] of [["old", "state"], ["unnamed"], ["new", "state"]]) {
      await sandbox.files.write("note", text);
      made.push((await sandbox.createSnapshot({ name })).snapshotId);
    }
    assert.equal(made[0], made[2]);
    const pages = [];
    for (const list = Sandbox.listSnapshots({ limit: 1 }); list.hasNext;)
      pages.push((await list.nextItems()).map((s) => s.snapshotId));
    assert.deepEqual(pages, [[made[2]], [made[1]]]);
    assert.equal(await (await Sandbox.create("state", patient)).files.read("note"), "new");
    assert.equal(
      (await sandbox.fork({ count: 2 })).filter((copy) => copy instanceof Sandbox).length,
      2,
    );
  },
};

await cases[process.argv[2]](process.argv[3]);
