// Asks the TypeScript checker what a change uses and what calls it. It runs in
// a checkout, reads a question on stdin and prints the facts; context_facts_test.go
// describes both. The checkout's own tsconfig.json is not read.
import { readFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import ts from "typescript";

/** @typedef {{path: string, line: number}} Place */

/** @type {{files: string[], added: Record<string, number[]>}} */
const question = JSON.parse(readFileSync(0, "utf8"));
const program = ts.createProgram(
  question.files.map((file) => resolve(file)),
  {
    allowJs: true,
    jsx: ts.JsxEmit.Preserve,
    module: ts.ModuleKind.ESNext,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
    target: ts.ScriptTarget.ESNext,
    strict: true,
    types: [],
  },
);
const checker = program.getTypeChecker();
const sources = question.files.flatMap((file) => program.getSourceFile(resolve(file)) ?? []);

/** @type {(node: ts.Node, position?: number) => Place} */
function placeOf(node, position = node.getStart()) {
  const source = node.getSourceFile();
  return { path: relative(".", source.fileName), line: source.getLineAndCharacterOfPosition(position).line + 1 };
}

/** @type {(node: ts.Node, visit: (node: ts.Node) => void) => void} */
function walk(node, visit) {
  visit(node);
  ts.forEachChild(node, (child) => walk(child, visit));
}

/** @type {(name: ts.Node) => ts.Declaration[]} */
function declarationsOf(name) {
  const symbol = checker.getSymbolAtLocation(name);
  return (
    (symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol)?.declarations ?? []
  );
}

/**
 * Reports whether a declaration is the checkout's own, and is at the top level or a member of a type.
 * @type {(declaration: ts.Declaration) => boolean}
 */
function isDefinition(declaration) {
  if (ts.isSourceFile(declaration) || ts.isTypeParameterDeclaration(declaration)) return false;
  const holder = ts.isVariableDeclaration(declaration) ? declaration.parent.parent.parent : declaration.parent;
  const holders = [ts.isSourceFile, ts.isModuleBlock, ts.isClassLike, ts.isInterfaceDeclaration, ts.isEnumDeclaration];
  const isAliasMember = ts.isTypeLiteralNode(holder) && ts.isTypeAliasDeclaration(holder.parent);
  return sources.includes(declaration.getSourceFile()) && (isAliasMember || holders.some((is) => is(holder)));
}

/**
 * Returns the declaration by whose name a function is called, if it has one.
 * @type {(node: ts.Node) => ts.NamedDeclaration | undefined}
 */
function named(node) {
  if (ts.isConstructorDeclaration(node)) return node.parent;
  if (ts.isFunctionDeclaration(node) || (ts.isClassElement(node) && ts.isClassLike(node.parent))) return node;
  return ts.isVariableDeclaration(node.parent) || ts.isPropertyDeclaration(node.parent) ? node.parent : undefined;
}

/**
 * Reports whether a function only groups tests. A new test has nothing around it to show.
 * @type {(node: ts.Node) => boolean}
 */
function isSuite(node) {
  return ts.isCallExpression(node.parent) && /^describe\b/.test(node.parent.expression.getText());
}

/** @type {Place[][]} */
const definitions = [];
/** @type {Set<ts.Node>} */
const functions = new Set();
for (const source of sources) {
  const added = new Set(question.added[relative(".", source.fileName)]);
  if (added.size === 0) continue;
  /** @type {Map<number, ts.Node>} The outermost function with a name, or else the innermost. */
  const around = new Map();
  walk(source, (node) => {
    if (ts.isMemberName(node) && added.has(placeOf(node).line)) {
      const found = declarationsOf(node).filter(isDefinition);
      if (found.length > 0) definitions.push(found.map((one) => placeOf(ts.getNameOfDeclaration(one) ?? one)));
    } else if (ts.isFunctionLike(node) && "body" in node && node.body && !isSuite(node)) {
      for (let line = placeOf(node).line, last = placeOf(node, node.end).line; line <= last; line++) {
        const outer = around.get(line);
        if (added.has(line) && !(outer && named(outer))) around.set(line, node);
      }
    }
  });
  for (const node of around.values()) functions.add(node);
}

/** @type {Map<ts.Node, Place[]>} */
const callers = new Map();
const names = new Set();
for (const declaration of [...functions].map(named)) {
  if (declaration?.name && isDefinition(declaration)) {
    callers.set(declaration, []);
    names.add(declaration.name.getText());
  }
}
for (const source of sources) {
  walk(source, (node) => {
    if (!ts.isCallExpression(node) && !ts.isNewExpression(node)) return;
    const name = ts.isPropertyAccessExpression(node.expression) ? node.expression.name : node.expression;
    if (!ts.isMemberName(name) || !names.has(name.text)) return;
    for (const declaration of declarationsOf(name)) callers.get(declaration)?.push(placeOf(name));
  });
}

const enclosing = [...functions].map((node) => ({ ...placeOf(node), last: placeOf(node, node.end).line }));
console.log(JSON.stringify({ definitions, enclosing, callers: [...callers.values()] }));
