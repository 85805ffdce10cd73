// SPDX-License-Identifier: LGPL-2.1-or-later
// Which files a .dockerignore leaves out, as "docker build" decides it.
//
// npm's matchers backtrack, so a line of stars can take for ever. Here the patterns are one
// nondeterministic automaton, whose states are all followed at once. A folder keeps the states that
// its path has reached. src/client/dockerignore.c in Croft's source is the same.

import { posix } from "node:path";

import { InvalidRequestError } from "./errors.js";

/** Docker has these because it hands a class to a regular expression. Each pair is a range. */
const NAMED_CLASSES: Record<string, string> = {
  alnum: "09AZaz", alpha: "AZaz", blank: "\t\t  ", cntrl: "\0\x1f\x7f\x7f", digit: "09",
  graph: "!~", lower: "az", print: " ~", punct: "!/:@[`{~", space: "\t\r  ", upper: "AZ",
  xdigit: "09AFaf",
};
const MEMBER = String.raw`(\\.|[^\-\]\\])`;
const RANGE = new RegExp(
  String.raw`\[:(${Object.keys(NAMED_CLASSES).join("|")}):\]|${MEMBER}(?:-${MEMBER})?`, "suy");
const TOKEN = /\*\*\/?|\[\^?|\\?./suy;
const SLASH = 0x2f;

type Test = (character: number) => boolean;

interface State {
  /** Whether a character leads to the next state. */
  takes?: Test;
  /** Whether a character leads back to this one. */
  stays?: Test;
  /** How many of the next states it leads to without a character. */
  skips?: number;
  /** After "matched" comes "inherited": the pattern matched a folder above. */
  end?: "matched" | "inherited";
  isException?: boolean;
}

/** The indexes of the states that a folder's path has reached, in the order of their patterns. */
export type Folder = ReadonlySet<number>;

const always: Test = () => true;
const isInName: Test = (character) => character !== SLASH;
const clean = (path: string) => posix.normalize(path).replace(/^\/|\/$/g, "");
const lastCode = (text = "") => [...text].at(-1)?.codePointAt(0) ?? 0;

function matchAt(expression: RegExp, text: string, at: number): RegExpExecArray | null {
  expression.lastIndex = at;
  return expression.exec(text);
}

function parseClass(pattern: string, at: number, isNegated: boolean): [Test, number] {
  const ranges: [number, number][] = [];
  for (let match; (match = matchAt(RANGE, pattern, at)); at += match[0].length) {
    const [, name, low, high = low] = match;
    if (name === undefined) ranges.push([lastCode(low), lastCode(high)]);
    for (const pair of NAMED_CLASSES[name ?? ""]?.match(/../gs) ?? []) {
      ranges.push([pair.charCodeAt(0), pair.charCodeAt(1)]);
    }
  }
  if (ranges.length === 0 || pattern[at] !== "]" || ranges.some(([low, high]) => low > high)) {
    throw new SyntaxError("a class must be like [a-z_]: write \\[ for a bracket");
  }
  const has: Test = (code) => ranges.some(([low, high]) => code >= low && code <= high);
  return [(code) => has(code) !== isNegated, at + 1];
}

function* parsePattern(pattern: string): Generator<State> {
  for (let at = 0, token; (token = matchAt(TOKEN, pattern, at)?.[0]);) {
    at += token.length;
    if (token.startsWith("**")) {
      // Whole folders, except at the end, and at the start of an otherwise plain name.
      const isSuffix = token === "**" && at === 2 && !/[*?[\]\\]/.test(pattern.slice(at));
      if (at === pattern.length || isSuffix) {
        yield { stays: always, skips: 1 };
      } else if (!pattern.startsWith("**", at)) {
        yield* [{ skips: 2 }, { stays: always, takes: (code: number) => code === SLASH }];
      }
    } else if (token === "*") {
      yield { stays: isInName, skips: 1 };
    } else if (token === "?") {
      yield { takes: isInName };
    } else if (token.startsWith("[")) {
      const [takes, end] = parseClass(pattern, at, token === "[^");
      at = end;
      yield { takes };
    } else if (token === "\\") {
      throw new SyntaxError("it ends with a backslash: write / between folders");
    } else {
      const wanted = lastCode(token);
      yield { takes: (code) => code === wanted };
    }
  }
  yield { end: "matched" };
  yield { end: "inherited", stays: always };
}

export class Dockerignore {
  readonly top: Folder;
  readonly #states: State[] = [];

  constructor(text: string, path: string) {
    const top = new Set<number>();
    text.split(/\r\n?|\n/).forEach((line, index) => {
      try {
        if (!line.startsWith("#") && line.trim()) this.#enter(this.#add(line.trim()), top);
      } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
        throw new InvalidRequestError(
          `${JSON.stringify(path)}, line ${index + 1}: ${error.message}`);
      }
    });
    this.top = top;
  }

  /** Gives the index of its first state. */
  #add(line: string): number {
    const isException = line.startsWith("!"), pattern = line.replace(/^!/, "").trim();
    const start = this.#states.length;
    if (!pattern) throw new SyntaxError("a pattern must follow the !");
    // Twice, as Docker does: "/ a" is "a".
    for (const state of parsePattern(clean(clean(pattern).trim()))) {
      this.#states.push({ ...state, isException });
    }
    return start;
  }

  #enter(index: number, live: Set<number>): void {
    live.add(index);
    for (let skip = this.#states[index]?.skips ?? 0; skip > 0; skip--) {
      this.#enter(index + skip, live);
    }
  }

  #advance(live: Iterable<number>, character: number): Folder {
    const next = new Set<number>();
    for (const index of live) {
      if (this.#states[index]?.stays?.(character)) this.#enter(index, next);
      if (this.#states[index]?.takes?.(character)) this.#enter(index + 1, next);
    }
    return next;
  }

  /** Whether an entry is left out, and it as a folder, unless all in that is left out too. */
  check(folder: Folder, name: string): { isExcluded: boolean; below?: Folder } {
    let reached = folder, isExcluded = false, decisive = 0;
    for (const character of name) reached = this.#advance(reached, character.codePointAt(0) ?? 0);

    // The last match decides. As in Docker, one that changes nothing is not inherited.
    const live = [...reached].map((index) => {
      const { end, isException } = this.#states[index] ?? {};
      if (!end || (end === "matched" && isException !== isExcluded)) return index;
      isExcluded = !isException;
      return (decisive = end === "matched" ? index + 1 : index);
    });
    const below = this.#advance(live, SLASH);
    const mayInclude = !isExcluded ||
      [...below].some((index) => index > decisive && this.#states[index]?.isException);
    return { isExcluded, below: mayInclude ? below : undefined };
  }
}
