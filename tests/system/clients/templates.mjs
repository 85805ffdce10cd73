// SPDX-License-Identifier: LGPL-2.1-or-later
// E2B's unmodified SDK builds templates: templates.mjs CASE IMAGE, in an empty folder.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import {
  BuildError,
  Sandbox,
  Template,
  waitForPort,
  waitForProcess,
} from "/opt/croft/supplies/clients/node_modules/e2b/dist/index.mjs";

// Without these the SDK would call E2B's own service.
for (const name of ["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_DOMAIN"])
  assert.match(process.env[name], /127\.0\.0\.1|localhost/);

const [which, image, ...rest] = process.argv.slice(2);
const from = (...login) => Template({ fileContextPath: process.cwd() }).fromImage(image, ...login);

function write(files) {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(name), { recursive: true });
    fs.writeFileSync(name, text);
  }
}

// Gives the log's lines too, also on an error.
async function build(template, name, options = {}) {
  const log = [];
  const onBuildLogs = (entry) => log.push(entry.message);
  try {
    return { log, ...(await Template.build(template, name, { onBuildLogs, ...options })) };
  } catch (error) {
    throw Object.assign(error, { log });
  }
}

const failure = (promise) => promise.then(assert.fail, (error) => error);
const steps = (log) => log.filter((line) => /^(CACHED )?\[\d/.test(line));
const ran = (log) => steps(log).filter((line) => !line.startsWith("CACHED"));

async function inSandbox(template, use) {
  const sandbox = await Sandbox.create(template, { requestTimeoutMs: 200_000 });
  try {
    return await use(async (line) => (await sandbox.commands.run(line)).stdout.trim(), sandbox);
  } finally {
    await sandbox.kill();
  }
}

const cases = {
  async quick() {
    write({ "site/index.html": "hello" });
    const common = () =>
      from()
        .setEnvs({ WHO: 'a "b" $(c) `d` \\ $$', PATH: "/opt/bin:$PATH" })
        .setWorkdir("/srv/app")
        .copy("site", "www/")
        .runCmd('echo "$WHO" >who; echo to the log');
    const serving = common().setStartCmd("httpd -f -p 8000 -h www", waitForPort(8000));

    assert.equal(await Template.exists("Quick__One"), false);
    const made = await build(serving, "Quick__One", { tags: ["default", "v1"], memoryMB: 256 });
    assert.ok(made.log.includes("to the log"), made.log.join("\n"));
    assert.equal(await Template.exists("Quick__One"), true);
    await inSandbox(`Quick__One:${made.buildId}`, async (run, sandbox) => {
      assert.equal((await sandbox.getInfo()).memoryMB, 256);
      const seen = await run(
        'wget -qO- 127.0.0.1:8000; echo; id -un; pwd; cat who; echo "$WHO"; echo "${PATH%%:*}"',
      );
      const who = 'a "b" $(c) `d` \\ $$';
      assert.deepEqual(seen.split("\n"), ["hello", "user", "/srv/app", who, who, "/opt/bin"]);
    });

    const error = await failure(build(common().runCmd("cat who >&2; exit 3"), "quick__one"));
    assert.ok(error instanceof BuildError, error);
    assert.match(error.message, /^\[5\/5\] RUN cat who.*status 3\na "b"/);
    assert.deepEqual(ran(error.log), ["[5/5] RUN cat who >&2; exit 3"]);
    assert.ok(error.log.includes("Skipping upload of 'site', already cached"));

    const tagged = await Template.assignTags("quick__one:v1", ["latest", "Old"]);
    assert.deepEqual(tagged, { buildId: made.buildId, tags: ["latest", "old"] });
    await Template.removeTags("quick__one", ["v1", "old"]);
    assert.deepEqual(
      (await Template.getTags(made.templateId)).map((each) => [each.tag, each.buildId]),
      [
        ["default", made.buildId],
        ["latest", made.buildId],
      ],
    );
    await assert.rejects(Sandbox.create("quick__one:v1"), /does not exist/);
  },

  async copying() {
    write({
      "tree/a": "new",
      "tree/.hidden": "",
      "tree/lib/b": "",
      "tree/link": "plain",
      "one.txt": "1",
      "two.txt": "2",
      "sub/[id] x.md": "",
      "sub/deep/c.md": "",
    });
    fs.symlinkSync("/etc/passwd", "tree/absolute");
    fs.chmodSync("one.txt", 0o751);
    const template = from()
      .runCmd(
        "mkdir -p /app/real; cd /app; echo old >a; echo kept >k; ln -s real lib; ln -s k link",
        { user: "root" },
      )
      .copy("tree", "/app")
      .copy("one.txt", "renamed")
      .setUser("builder")
      .setEnvs({ TO: "/opt/new" })
      .setWorkdir("$TO/er")
      .setWorkdir("../est")
      .copy("*.txt", ".", { user: "root", gzip: false })
      .copy("two.txt", "$TO/folder/", { user: "77:88", mode: 0o600 })
      .copy("sub/**/*.md", "md")
      .runCmd("id -un >by");

    await build(template, "copying");
    await inSandbox("copying", async (run) => {
      const seen = await run(`id -un; pwd; cat by /app/k; cat /app/a /app/link; echo
        readlink /app/absolute; find . /app/real -type f | sort
        stat -c '%n %U' /app /app/.hidden /opt/new one.txt
        stat -c '%U %a' /home/user/renamed; stat -c '%u:%g %a' ../folder/two.txt`);
      assert.deepEqual(seen.split("\n"), [
        ...["builder", "/opt/new/est", "builder", "kept", "newplain", "/etc/passwd"],
        ...["./by", "./md/[id] x.md", "./md/deep/c.md", "./one.txt", "./two.txt", "/app/real/b"],
        ...["/app root", "/app/.hidden user", "/opt/new builder", "one.txt root"],
        ...["user 751", "77:88 600"],
      ]);
    });
  },

  async cache() {
    const make = (between = (template) => template) =>
      between(from().runCmd("echo one")).copy("file", "/file").runCmd("cat /file");
    const numbers = async (...given) => ran((await build(...given)).log).map((line) => line[1]);

    write({ file: "first" });
    assert.deepEqual(await numbers(make(), "cache"), ["1", "2", "3"]);
    assert.deepEqual(await numbers(make(), "another-name"), []);
    write({ file: "second" });
    assert.deepEqual(await numbers(make(), "cache"), ["2", "3"]);
    const forced = make((template) => template.skipCache());
    assert.deepEqual(await numbers(forced, "cache"), ["2", "3"]);
    assert.deepEqual(await numbers(make(), "cache", { skipCache: true }), ["1", "2", "3"]);
  },

  async starting() {
    const failing = from().setStartCmd("echo no luck; exit 4", "false");
    assert.match((await failure(build(failing, "start"))).message, /start command.*4\nno luck/);

    const parent = from()
      .setUser("root")
      .setWorkdir("/srv")
      .setStartCmd("{ id -un; pwd; ls; } >/tmp/seen; exec sleep 9999", waitForProcess("sleep"));
    await build(parent, "start:v2");
    const child = Template().fromTemplate("start:v2").runCmd("touch child", { user: "root" });
    await build(child, "child");
    await inSandbox("child", async (run) => {
      const seen = await run("id -un; pwd; cat /tmp/seen; pidof sleep | wc -w");
      assert.deepEqual(seen.split("\n"), ["user", "/srv", "root", "/srv", "child", "1"]);
    });
  },

  // The default image has systemd, which empties /tmp when a build boots from its cache.
  async base() {
    const make = (last) => Template().fromBaseImage().runCmd("echo kept >/tmp/note").runCmd(last);

    await build(make("true"), "on-base");
    const { log } = await build(make("cp /tmp/note . && python -V && echo ~"), "on-base");
    assert.equal(ran(log).length, 1);
    assert.ok(log.includes("/home/user") && log.some((line) => line.startsWith("Python 3")));
    await inSandbox("on-base", async (run) => {
      assert.equal(await run("cp note /code/ && cat /code/note"), "kept");
    });
  },

  async login() {
    const [username, password] = rest;
    const error = await failure(build(from({ username, password: "wrong" }), "private"));

    assert.ok(error instanceof BuildError, error);
    const { log } = await build(from({ username, password }).runCmd("echo $FOO"), "private");
    assert.ok(log.includes("from the image"), log.join("\n"));
  },
};

await cases[which]();
