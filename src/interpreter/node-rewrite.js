// SPDX-License-Identifier: LGPL-2.1-or-later
// Turns a cell into a script for V8's REPL mode, which has no modules and no types.
"use strict";

const os = require("os");
const path = require("path");

const GLOBAL_MODULES = [
  path.join(os.homedir(), ".local/lib"),
  "/usr/local/lib",
  path.join(process.execPath, "../../lib"),
];

function stripTypes(code) {
  let found;
  try {
    found = require.resolve("typescript", { paths: [process.cwd(), ...GLOBAL_MODULES] });
  } catch {
    throw new Error('The sandbox has no TypeScript: run "npm install --global typescript@5"');
  }
  const ts = require(found);
  const { outputText, diagnostics } = ts.transpileModule(code, {
    reportDiagnostics: true,
    // A later cell may use what this one imports.
    compilerOptions: { target: "es2022", module: "esnext", verbatimModuleSyntax: true },
  });
  const problem = diagnostics.find((diagnostic) => diagnostic.file !== undefined);
  if (problem !== undefined)
    throw new SyntaxError(ts.flattenDiagnosticMessageText(problem.messageText, "\n"));
  return outputText;
}

function parse(code) {
  const acorn = require("internal/deps/acorn/acorn/dist/acorn");
  try {
    return acorn.parse(code, {
      ecmaVersion: "latest",
      allowAwaitOutsideFunction: true,
      allowImportExportEverywhere: true,
    });
  } catch {
    return null;
  }
}

function rewriteImport({ source, specifiers, attributes = [] }) {
  const nameOf = (node) => JSON.stringify(node.name ?? node.value);
  const given = attributes.map(({ key, value }) => `${nameOf(key)}: ${value.raw}`);
  const load = `await $croft.import(${source.raw}, { with: { ${given} } })`;
  const declarators = specifiers.map(({ type, imported, local }) =>
    type === "ImportNamespaceSpecifier"
      ? `${local.name} = ${load}`
      : `{ ${imported ? nameOf(imported) : "default"}: ${local.name} } = ${load}`,
  );
  return declarators.length > 0 ? `var ${declarators};` : `void ${load};`;
}

// Appends [start, end, text] for each replacement.
function findEdits(node, inFunction, edits) {
  if (node.type === "ImportDeclaration") {
    edits.push([node.start, node.end, rewriteImport(node)]);
  } else if (node.type === "ImportExpression") {
    edits.push([node.start, node.start + "import".length, "$croft.import"]);
  } else if (/^Export(Named|Default)Declaration$/.test(node.type)) {
    edits.push([node.start, node.declaration?.start ?? node.end, ""]);
  } else if (node.type === "AwaitExpression" && !inFunction) {
    edits.push([node.start, node.start + "await".length, "await $croft.guard("]);
    edits.push([node.end, node.end, ")"]);
  }
  for (const child of Object.values(node).flat()) {
    if (typeof child?.type === "string")
      findEdits(child, inFunction || node.type.includes("Function"), edits);
  }
}

function rewrite(code) {
  // As in a console, this is an object and not a block.
  if (/^\s*\{[^]*\}\s*$/.test(code) && parse(`(${code})`) !== null) code = `(${code})`;
  // What does not parse is left to V8, which words the error.
  const tree = /\b(import|export|await)\b/.test(code) ? parse(code) : null;
  const edits = [];
  if (tree !== null) findEdits(tree, false, edits);

  let done = "";
  let at = 0;
  for (const [start, end, text] of edits.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    // Lines keep their numbers.
    done += code.slice(at, start) + text + code.slice(start, end).replace(/[^\n]/g, "");
    at = end;
  }
  return done + code.slice(at);
}

module.exports = { rewrite, stripTypes };
