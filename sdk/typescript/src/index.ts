// SPDX-License-Identifier: LGPL-2.1-or-later
/// <reference lib="esnext.disposable" preserve="true" />

export { Build, Builds } from "./builds.js";
export { Croft, Snapshots } from "./client.js";
export { Contexts } from "./code.js";
export { Process, Session } from "./commands.js";
export * from "./errors.js";
export { Files } from "./files.js";
export { Images, Registries } from "./images.js";
export { Sandbox } from "./sandbox.js";
export { Volume, Volumes } from "./volumes.js";
export type * from "./types.js";
