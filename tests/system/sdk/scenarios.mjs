// SPDX-License-Identifier: LGPL-2.1-or-later
// The TypeScript SDK at work. test_sdk.py runs one function of this.

import { deepStrictEqual as same, ok, rejects, throws } from "node:assert";
import { createHash, randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";

import * as sdk from "@croft/sdk";

import { below, gather, refusal, seededBytes, textOf } from "./support.mjs";

const { SANDBOX } = process.env;
const client = new sdk.Croft();
const unique = `t${randomUUID().slice(-12)}`;
const idsOf = (items) => items.map((each) => each.id);

/** Sets the relay's next faults, and gives what it has seen since the last. */
const inject = async (...faults) => (await client.request("POST", "/relay", { faults })).seen;

async function commands() {
  const box = await client.get(SANDBOX);
  same((await box.waitUntilReady()).state, "running");
  same(await box.exec(String.raw`printf 'a\000\377\r\nb'; echo 日本 >&2; exit 137`), {
    exitCode: 137, signal: null, timedOut: false, outOfMemory: false, truncated: false,
    stdout: "a\0\ufffd\r\nb", stdoutBytes: Buffer.from("6100ff0d0a62", "hex"),
    stderr: "日本\n", stderrBytes: Buffer.from("日本\n"),
  });
  const value = "a b\n'\"$(x)\\%h";
  const result = await box.exec(["sh", "-c", 'printf %s "$1$V$PWD$USER"; cat', "-", value],
    { env: { V: value }, cwd: "/tmp", user: "root", stdin: new Uint8Array([0, 0xfe]) });
  same(result.stdoutBytes, Buffer.from(`${value}${value}/tmproot\0\xfe`, "latin1"));
  same((await box.exec("kill -9 $$")).signal, 9);
  await rejects(box.exec(["no-such-command"], { check: true }),
    (error) => error instanceof sdk.CommandError && error.result.exitCode === 127);

  let session = await box.stream(
    String.raw`printf '\360\237'; read -r _; printf '\230\200'; read -r _; cat >&2`,
    { stdin: true });
  const outputs = [];
  for await (const { stream, text, end } of session) {
    outputs.push([stream, text, end]);
    if (end === 2) await session.write("\n");
    if (end === 4) await session.write(Buffer.from([10, 0xff])).then(() => session.closeStdin());
  }
  same(outputs.slice(0, 2), [["stdout", "", 2], ["stdout", "😀", 4]]);
  same([outputs[2][0], outputs.slice(2).map((each) => each[1]).join("")], ["stderr", "\ufffd"]);
  same((await session.wait()).exitCode, 0);
  session = await box.stream("read -r _; echo $(stty size); exec sleep 99",
    { terminal: { rows: 9, columns: 9 } });
  await session.resize(31, 97);
  await session.write("\n");
  let seen = "";
  for await (const { text } of session) {
    if ((seen += text).includes("31 97")) await session.kill("INT");
  }
  same((await session.wait()).signal, 2);
  same((await (await box.stream(["no-such-command"])).wait()).exitCode, 127);
  session = await box.stream("yes");
  for await (const { text } of session) if (text) break;
  ok(session.pid > 0);
  await box.exec(`while kill -0 ${session.pid}; do sleep 0.1; done`,
    { timeoutSeconds: 60, check: true });

  const job = await box.spawn("printf 日本; echo err >&2; exec sleep 99");
  for await (const { end } of job.output()) if (end === 10) break;
  ok((await box.processes()).some((each) => each.pid === job.pid && each.running));
  await rejects(job.wait({ signal: AbortSignal.timeout(100) }), { name: "TimeoutError" });
  await job.kill("KILL");
  same((await job.wait()).signal, 9);
  same(Buffer.byteLength(await textOf(box.process(job.pid).output())), 10);
  same(await gather(job.output({ offset: 10 })), []);

  await rejects(client.get("no/such?sandbox"),
    (error) => error instanceof sdk.NotFoundError && error.status === 404 && !!error.requestId);
  await rejects(box.stream([]), sdk.InvalidRequestError);
  await rejects(client.list({ label: "misspelt" }), /"label"/);
}

/** Through the relay. */
async function inputs() {
  const box = await client.get(SANDBOX), data = seededBytes(300_000);
  for (const stdin of [data, ""]) {
    same(await textOf((await box.spawn(["md5sum"], { stdin })).output()),
      `${createHash("md5").update(stdin).digest("hex")}  -\n`);
  }
  same((await (await box.spawn("exit 3", { stdin: data })).wait()).exitCode, 3);
  await rejects(box.spawn(["cat"], { stdin: "a", idempotencyKey: unique }), /twice/);

  let job = await box.spawn(["cat"], { stdin: true });
  await job.write("日本");
  await inject({ answer: 0 });
  await rejects(job.write(Buffer.from(" once")), sdk.ConnectionLostError);
  await box.process(job.pid).write([Buffer.from(" a"), Buffer.from("nd")]);
  await job.closeStdin();
  same(await textOf(job.output()), "日本 once and");
  await rejects(job.write("late"), sdk.CroftError);

  job = await box.spawn("stty size; read -r _; stty size", { terminal: { rows: 9, columns: 8 } });
  for await (const { text } of job.output()) if (text) break;
  await job.resize(31, 97);
  await job.write("\n");
  same((await textOf(job.output())).match(/\d+/g), ["9", "8", "31", "97"]);

  await inject({}, { upload: 100_000 });
  await rejects(box.spawn(["md5sum"], { stdin: data }), sdk.ConnectionLostError);
  same((await box.process((await box.processes()).at(-1).pid).wait()).signal, 9);
}

async function sharing() {
  const box = await client.get(SANDBOX), words = [..."012345"];
  const results = await Promise.all(words.map((word) => box.exec(["echo", word])));
  same(results.map((result) => result.stdout.trim()), words);

  const data = seededBytes(3_000_000);
  let session = await box.stream(["cat"], { stdin: true });
  const [outputs] = await Promise.all([
    gather(session), session.write(data), session.closeStdin()]);
  ok(Buffer.concat(outputs.map((output) => output.data)).equals(data));

  session = await box.stream("exit 3", { stdin: true });
  await session.write(data);
  same((await session.wait()).exitCode, 3);
  const stop = new AbortController();
  session = await box.stream(["sleep", "99"], { signal: stop.signal });
  await Promise.all([rejects(session.wait(), { name: "AbortError" }), stop.abort()]);
}

async function files() {
  const { files } = await client.get(SANDBOX);
  for (const name of ["日本 😀", "a+b%2F#?&=", "x:y", "-rf", "new\nline", [0xff, 0xfe]]) {
    const path = Buffer.concat([Buffer.from(`${unique}/`), Buffer.from(name)]);
    await files.write(path, path);
    same(await files.readBytes(Array.isArray(name) ? path : path.toString()), path);
  }
  const script = `${unique}/new/run`;
  await files.write(script, "old", { mode: 0o755 });
  await files.write(script, "\ufeff日本\r\n");
  same([await files.readText(script), (await files.stat(script)).mode], ["\ufeff日本\r\n", 0o755]);

  const data = seededBytes(700_000);
  await files.write(`${unique}/big`, Readable.from([data.subarray(0, 9), data.subarray(9)]));
  ok(Buffer.concat(await gather(files.readStream(`${unique}/big`))).equals(data));
  await files.write(`${unique}/empty`, [Buffer.alloc(0)]);
  same(await files.readText(`${unique}/empty`), "");

  async function* failing() {
    yield Buffer.from("half");
    await sleep(20);
    throw new Error("the source broke");
  }
  await rejects(files.write(script, failing()), { name: "Error", message: "the source broke" });
  await rejects(files.write("/etc/not-mine", Array(10).fill(data)), sdk.ForbiddenError);

  await files.writeArchive(`${unique}/copy`, files.readArchive(`${unique}/new`));
  same(await files.readText(`${unique}/copy/run`), "\ufeff日本\r\n");
  await files.mkdir(`${unique}/made`);
  await files.move(script, `${unique}/made/moved`);
  same((await files.list(`${unique}/made`)).map(({ name, mode }) => [name, mode]),
    [["moved", 0o755]]);
  await files.remove(unique, { recursive: true });
  await rejects(files.readText(script), sdk.NotFoundError);
}

async function volumes() {
  const volume = await client.volumes.create(unique, { size: "64M" }), { files } = volume;
  same((await volume.resize(128 << 20)).size, 128 << 20);
  await rejects(client.volumes.create(unique), sdk.NameTakenError);
  await files.write("a/日本", [Buffer.from([0]), Buffer.from([0xff])], { mode: 0o644 });
  await files.writeArchive("b", files.readArchive("a"));
  await files.mkdir("c");
  await files.move("b/日本", "c/moved");
  await files.remove("b");
  const listed = (await client.volumes.list()).find((each) => each.id === volume.id);
  same((await listed.files.list()).map((each) => each.name).sort(), ["a", "c"]);
  same((await files.stat("c/moved")).mode, 0o644);

  await client.withSandbox({ volumes: [`${unique}:/data:ro`] }, async (reader) => {
    same(await reader.files.readBytes("/data/c/moved"), Buffer.from([0, 0xff]));
    ok((await reader.exec("touch /data/new", { user: "root" })).stderr.includes("Read-only"));
    same((await reader.refresh()).volumes, [{ name: unique, path: "/data", readOnly: true }]);
    same(idsOf((await client.volumes.get(unique)).info.sandboxes), [reader.id]);
    await rejects(volume.delete(), sdk.WrongStateError);
    same((await reader.detach(unique)).volumes, []);
    await reader.attach(volume.id, "/out");
    await reader.exec("echo made >/out/new", { check: true });
  });
  same(await files.readText("new"), "made\n");
  await client.volumes.delete(unique);
  await rejects(volume.refresh(), sdk.NotFoundError);
}

async function lifecycle() {
  const labels = { run: `${unique},a=\\` }, began = new Date(Date.now() - 60_000);
  const id = await client.withSandbox({ name: unique, labels, env: { A: "1" } }, async (box) => {
    await rejects(client.create({ name: unique }), sdk.NameTakenError);
    same(idsOf(await client.list({ labels, state: "running" })), [box.id]);
    for (const found of [await client.get(unique), ...await client.list({ labels })]) {
      await found[Symbol.asyncDispose]();
    }
    ok(new Date((await box.update({ ttlSeconds: 999 })).expiresAt) > began);
    same(await box.setNetworks(["lab"]), await box.networks());
    await box.setEgress(["public.test"]);
    same((await box.egress()).allow, ["public.test"]);
    const port = await box.host(8000);
    ok(port.url.includes(port.token) && !port.public);
    same(await box.ports(), [port]);
    await box.unhost(8000);
    same(await box.ports(), []);
    same((await box.metrics()).memory, box.info.memory);
    ok((await client.limits()).running.used >= 1);

    await rejects(box.waitUntilReady({ port: 8000, timeoutSeconds: 0 }), sdk.WaitTimeoutError);
    const job = await box.spawn("echo $A; exec sleep 999");
    while (!(await job.status()).outputBytes) await sleep(50);
    const snapshot = await box.snapshot(unique, { labels });
    same(idsOf(await client.snapshots.list({ labels })), [snapshot.id]);
    await client.snapshots.delete((await client.snapshots.get(unique)).id);
    same((await box.stop()).state, "stopped");
    await rejects(box.waitUntilReady(), sdk.WrongStateError);
    same((await box.resume()).memoryRestored, true);
    const copy = await box.fork();
    await copy.process(job.pid).kill();
    same(await textOf(copy.process(job.pid).output()), "1\n");
    await copy[Symbol.asyncDispose]();
    await rejects(copy.refresh(), sdk.NotFoundError);
    await copy[Symbol.asyncDispose]();
    same((await job.status()).running, true);
    same((await box.suspend()).state, "suspended");
    throw Object.assign(new RangeError(), { id: box.id });
  }).catch((error) => (error instanceof RangeError ? error.id : Promise.reject(error)));
  same(await client.list({ labels }), []);

  const usage = await client.usage({ from: began, by: "label", label: "run", labels });
  same(usage.usage.map((row) => row.key), [labels.run]);
  ok(usage.total.seconds > 0);
  const events = await client.events({ sandbox: id });
  same([events[0].type, events.at(-1).type], ["sandbox.created", "sandbox.deleted"]);
}

async function faults() {
  const box = await client.get(SANDBOX);
  await inject({ drop: true }, { leave: 0.2 }, { answer: 0 }, { answer: 250 });
  const result = await box.exec(`echo ran >>${unique}; sleep 0.5; cat ${unique}`);
  const seen = await inject({ answer: 0 });
  same([result.stdout, seen.length, new Set(seen.map((each) => each.key)).size], ["ran\n", 5, 1]);
  await (await box.spawn(`echo again >>${unique}`)).wait();
  same(await box.files.readText(unique), "ran\nagain\n");

  // Each cut comes later than the largest event is long.
  const job = await box.spawn("yes 日本😀 | head -n 200000");
  await inject(...Array.from({ length: 9 }, () => ({ answer: 360_000 + below(40_000) })));
  ok(await textOf(job.output()) === "日本😀\n".repeat(200_000));
  ok((await inject({ upload: 100_000 })).length > 7, "progress must earn more retries");

  await rejects(box.files.write(unique, [Buffer.alloc(2_000_000)]), sdk.ConnectionLostError);
  same((await inject({ answer: 0 }, { answer: 5 })).length, 1);
  same(await box.files.readText(unique), "ran\nagain\n");
  await inject({ upload: 100_000 }, {}, { answer: 50_000 });
  await box.files.write(unique, Buffer.alloc(500_000));
  await rejects(gather(box.files.readStream(unique)), sdk.ConnectionLostError);
  await inject({ answer: 0 });
  await box.files.remove(unique);

  await inject({ answer: 2000 });
  await rejects(box.stream("yes").then((session) => session.wait()), sdk.ConnectionLostError);
  same((await inject()).length, 1);
}

/** An orchestrator loses answers, and then all its memory. */
async function redeploy() {
  async function deploy(labels) {
    const box = await new sdk.Croft().create({ labels, idempotencyKey: `${unique}/box` });
    const job = await box.spawn("echo one; until [ -e go ]; do sleep 0.1; done; echo two",
      { idempotencyKey: `${unique}/job` });
    return [box, job];
  }
  await inject({ leave: 0.05 }, { answer: 0 });
  const [box, job] = await deploy({ run: unique, z: "1" });
  let first;
  for await (first of job.output()) break;
  const [again, sameJob] = await deploy({ z: "1", run: unique });
  same([again.id, sameJob.pid], [box.id, job.pid]);
  await rejects(deploy({ run: "other" }), sdk.IdempotencyConflictError);

  const [found, ...others] = await client.list({ labels: { run: unique } });
  const [running, ...more] = await found.processes();
  same([others, more], [[], []]);
  await found.files.write("go", "");
  same(first.text + await textOf(found.process(running.pid).output({ offset: first.end })),
    "one\ntwo\n");
  await inject({ answer: 0 });
  await found.delete();

  const events = await client.events({ sandbox: box.id }), followed = [];
  await inject({ answer: 600 }, { drop: true }, { answer: 600 });
  for await (const event of client.followEvents({ after: 0, sandbox: box.id })) {
    followed.push(event);
    if (event.type === "sandbox.deleted") break;
  }
  same(followed, events);
  ok((await inject()).length > 2);
}

/** The relay answers in the host's place. */
async function refusals() {
  const box = await client.get(SANDBOX), create = () => client.create();
  await inject(refusal(429, "rate_limited", true, { "Retry-After": 1 }),
    { status: 503, body: "<html>" });
  await box.exec("true");
  const [first, second] = await inject();
  ok(second.time - first.time >= 1 && first.key === second.key);

  for (const [fault, call, kind] of [
    [refusal(429, "rate_limited", true, { "Retry-After": 9999 }), create, sdk.RateLimitedError],
    [refusal(429, "limit_reached"), create, sdk.LimitReachedError],
    [refusal(402, "budget_exhausted"), create, sdk.BudgetExhaustedError],
    [refusal(418, "from_the_future"), create, { name: "CroftError", code: "from_the_future" }],
    [refusal(502, "interrupted"), () => box.exec("true"), sdk.CutOffError],
    [{ drop: true }, () => box.reboot(), sdk.ConnectionLostError],
    [{ status: 504 }, () => box.process(1).kill(), sdk.ConnectionLostError],
    [{ status: 200, body: "<html>" }, () => client.limits(), sdk.ProtocolError],
    [{ status: 302, headers: { Location: "/" } }, () => client.limits(), sdk.ProtocolError],
  ]) {
    await inject(fault);
    await rejects(call, kind);
    same((await inject()).length, 1);
  }

  const busy = refusal(503, "no_ready_machine", true), hasty = new sdk.Croft({ retries: 1 });
  await inject(busy, busy, { drop: true }, busy);
  await rejects(hasty.create(),
    { name: "UnavailableError", code: "no_ready_machine", requestId: "r1" });
  await rejects(hasty.create(), sdk.ConnectionLostError);

  await inject({ status: 200, body: { sandboxes: [box.info], next: "a&b" } },
    { status: 200, body: { sandboxes: [box.info] } });
  same((await client.list()).length, 2);
  const gap = { status: 200, body: 'id: 9\nevent: stdout\ndata: {"offset":8,"data":"eA=="}\n\n' };
  ok((await inject(gap, gap, refusal(404, "not_found")))[1].line.endsWith("cursor=a%26b"));
  await rejects(gather(box.process(1).output()), { name: "OutputLostError", offset: 8 });
  await rejects(gather(box.process(1).output({ skipLost: true })), sdk.CutOffError);
  ok((await inject())[2].line.includes("offset=9"));

  for (const call of [() => client.snapshots.delete(".."), () => client.get(undefined),
    () => box.exec("true", { idempotencyKey: "a\r\nb: c" }),
    () => box.exec("true", { timeoutSeconds: NaN })]) {
    await rejects(call, sdk.InvalidRequestError);
  }
  same(await inject(), []);
  for (const url of ["localhost:7470", "ftp://localhost", "http://a:b@localhost", "http://x:y"]) {
    throws(() => new sdk.Croft({ url }), sdk.InvalidRequestError);
  }
  throws(() => new sdk.Croft({ url: "http://public.test" }), /https/);
  await rejects(new sdk.Croft({ socketPath: `/tmp/${unique}` }).list(),
    { name: "UnreachableError", message: /croft\.target/ });
}

async function keys() {
  const { CROFT_API_URL: url, CROFT_TOKEN: token } = process.env;
  const pasted = new sdk.Croft({ url: `${url}/api/v1/`, token: `\ufeff${token}\r\n` });
  const box = await pasted.get(SANDBOX);
  ok(box.id === SANDBOX && !inspect([pasted, box], { depth: null }).includes(token));
  await rejects(new sdk.Croft({ caFile: "/etc/ssl/certs/ISRG_Root_X1.pem" }).list(),
    { name: "UnreachableError", message: /caFile/ });
  await new sdk.Croft({ caFile: "" }).limits();
  const made = await client.request("POST", "/keys", { scopes: ["exec"] });
  const narrow = new sdk.Croft({ token: made.key });
  await rejects(narrow.create(), sdk.ForbiddenError);
  const session = await (await narrow.get(SANDBOX)).stream("sleep 99");
  await client.request("DELETE", `/keys/${made.id}`);
  await rejects(session.wait(), sdk.CroftError);
  await rejects(narrow.list(), sdk.UnauthorizedError);
}

async function large() {
  const box = await client.get(SANDBOX), sizes = { stdout: 0, stderr: 0 };
  const session = await box.stream("head -c 9000000 /dev/zero >&2; head -c 1G /dev/zero");
  await sleep(5000);
  same((await box.exec("echo alive")).stdout, "alive\n");
  for await (const { stream, data } of session) sizes[stream] += data.length;
  same(sizes, { stdout: 2 ** 30, stderr: 9_000_000 });

  const blocks = Array(200).fill(seededBytes(1 << 20));
  const sent = createHash("md5"), received = createHash("md5");
  blocks.forEach((block) => sent.update(block));
  await box.files.write(unique, blocks);
  for await (const chunk of box.files.readStream(unique)) received.update(chunk);
  await box.files.remove(unique);
  same(received.digest(), sent.digest());
  ok(process.resourceUsage().maxRSS < 200 * 1024, `${process.resourceUsage().maxRSS} KiB`);

  const result = await box.exec('echo early; trap "" TERM; setsid sleep 301 & sleep 302 | cat',
    { timeoutSeconds: 2 });
  same([result.exitCode, result.timedOut, result.stdout], [124, true, "early\n"]);
  same((await box.exec("(while echo tick; do sleep 1; done) & echo started")).exitCode, 0);
  same((await box.exec("head -c 11M /dev/zero")).truncated, true);
  await box.spawn("exec python3 -m http.server 8124 --bind 127.0.0.1", { timeoutSeconds: 60 });
  await box.waitUntilReady({ port: 8124 });
}

async function reboot() {
  await client.withSandbox({}, async (box) => {
    await box.snapshot(unique, { memory: true });
    const session = await box.stream("sleep 100"), job = await box.spawn("sleep 100");
    await box.files.write("later", "");
    const neverZero = (end) => end.then(
      ({ exitCode }) => ok(exitCode !== 0), (error) => ok(error instanceof sdk.CutOffError, error));
    await Promise.all([...[session.wait(), job.wait(), box.exec("sleep 100")].map(neverZero),
      sleep(2000).then(() => box.reboot())]);
    const archive = client.snapshots.exportArchive(unique);
    const imported = await client.snapshots.importArchive(archive, { name: `${unique}-2` });
    await box.rollback(imported.name);
    await rejects(box.files.stat("later"), sdk.NotFoundError);
  });
}

async function exhaustion() {
  const box = await client.get(SANDBOX);
  await box.exec("mkdir -p /mnt/small && mount -t tmpfs -o size=1M,mode=777 none /mnt/small",
    { user: "root", check: true });
  await box.files.write("/mnt/small/file", "old");
  for (const data of [Buffer.alloc(50_000_000, 1), Array(50).fill(Buffer.alloc(1_000_000, 1))]) {
    await rejects(box.files.write("/mnt/small/file", data), sdk.DiskFullError);
  }
  same(await box.files.readText("/mnt/small/file"), "old");
  const result = await box.exec(["dd", "if=/dev/zero", "of=/dev/null", "bs=950M", "count=1"]);
  same([result.exitCode, result.outOfMemory], [137, true]);
}

/** The test kills the gateway when both commands wait. */
async function outage() {
  const box = await client.get(SANDBOX);
  const script =
    "echo ran | tee -a outage/runs; until [ -e outage/go ]; do sleep 0.2; done; echo end";
  const job = await box.spawn(script);
  const [followed, result] = await Promise.all([textOf(job.output()), box.exec(script)]);
  same([followed, result.stdout], ["ran\nend\n", "ran\nend\n"]);
}

const SCENARIOS = {
  commands, sharing, files, lifecycle, faults, redeploy, refusals, keys, large, reboot,
  exhaustion, outage, inputs, volumes,
};
await SCENARIOS[process.argv[2]]();
