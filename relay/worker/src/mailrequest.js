// The forms of mail requests and answers. relay/mailrequest.go is the same in Go.

export const PART_SIZE = 524288;
export const MAX_ITEM_SIZE = 12 * 1024 * 1024;

/** @typedef {"check" | "list" | "begin" | "write" | "read" | "claim" | "delete"} Action */
/** @typedef {"to-bot" | "to-workstation"} Direction */

/**
 * A request that has been checked. A field that its action lacks is "" or 0.
 * @typedef {object} MailRequest
 * @property {Action} action
 * @property {Direction} direction
 * @property {string} box
 * @property {string} id
 * @property {number} part
 * @property {number} size
 * @property {string} token the upload's, or the claim's
 * @property {string} after a revision to wait on
 * @property {ArrayBuffer} body
 */

/** @typedef {keyof typeof STATUS_OF_REASON} Reason */
/** @typedef {{status: number, body?: string | ArrayBuffer} | {refused: Reason}} Answer */

const STATUS_OF_REASON = {
  no_master: 503,
  unauthorized: 401,
  bad_request: 400,
  not_found: 404,
  conflict: 409,
  claimed: 409,
  mailbox_full: 429,
  busy: 503,
  disk_full: 507,
  not_writable: 503,
};

/**
 * In a route's path, a word in capitals stands for a value. The two lists name
 * the values in its query.
 * @typedef {{action: Action, method: string, path: string}} Target
 * @typedef {Target & {required?: string[], optional?: string[]}} Route
 */

/** @type {Route[]} */
const ROUTES = [
  { action: "check", method: "GET", path: "" },
  { action: "list", method: "GET", path: "/DIR/BOX", optional: ["after"] },
  { action: "begin", method: "POST", path: "/DIR/BOX/ITEM", required: ["size", "upload"] },
  { action: "write", method: "PUT", path: "/DIR/BOX/ITEM/PART", required: ["upload"] },
  { action: "read", method: "GET", path: "/DIR/BOX/ITEM/PART" },
  { action: "claim", method: "POST", path: "/DIR/BOX/ITEM/claim", required: ["by"] },
  { action: "delete", method: "DELETE", path: "/DIR/BOX/ITEM", optional: ["by"] },
];

const HEX = /^[0-9a-f]{32}$/;
const NUMBER = /^(0|[1-9][0-9]{0,8})$/;
const FORMS = new Map([
  ["DIR", /^(to-bot|to-workstation)$/],
  ["BOX", HEX],
  ["ITEM", HEX],
  ["PART", NUMBER],
  ["size", NUMBER],
  ["upload", HEX],
  ["by", HEX],
  ["after", /^[A-Za-z0-9.-]{1,64}$/],
]);

/**
 * Reads a request whole, or returns null if it is not one of the protocol's.
 * @param {Request} request
 * @param {string} path what follows "/mail"
 * @returns {Promise<MailRequest | null>}
 */
export async function readMailRequest(request, path) {
  const query = new URL(request.url).searchParams;
  const body = await readBody(request);
  if (!body) return null;
  for (const route of ROUTES) {
    /** @type {Map<string, string>} */
    const values = new Map();
    if (request.method !== route.method) continue;
    if (!matchPath(route, path, values) || !matchQuery(route, query, values)) continue;

    const size = Number(values.get("size") ?? 0);
    if (route.action === "begin" && (size < 1 || size > MAX_ITEM_SIZE)) return null;
    if (route.action !== "write" && body.byteLength > 0) return null;
    return {
      action: route.action,
      direction: /** @type {Direction} */ (values.get("DIR") ?? ""),
      box: values.get("BOX") ?? "",
      id: values.get("ITEM") ?? "",
      part: Number(values.get("PART") ?? 0),
      size,
      token: values.get("upload") ?? values.get("by") ?? "",
      after: values.get("after") ?? "",
      body,
    };
  }
  return null;
}

/**
 * Reports whether a path has the route's form, and collects its values.
 * @param {Route} route
 * @param {string} path
 * @param {Map<string, string>} values
 */
function matchPath(route, path, values) {
  const words = route.path.split("/");
  const segments = path.split("/");
  if (segments.length !== words.length) return false;
  return words.every((word, i) => {
    const segment = segments[i] ?? "";
    values.set(word, segment);
    return FORMS.get(word)?.test(segment) ?? segment === word;
  });
}

/**
 * Reports whether a query has the route's form, and collects its values. An unknown or
 * repeated name does not match.
 * @param {Route} route
 * @param {URLSearchParams} query
 * @param {Map<string, string>} values
 */
function matchQuery({ required = [], optional = [] }, query, values) {
  for (const [name, value] of query) {
    const known = required.includes(name) || optional.includes(name);
    if (!known || values.has(name) || !FORMS.get(name)?.test(value)) return false;
    values.set(name, value);
  }
  return required.every((name) => values.has(name));
}

/**
 * Reads at most PART_SIZE + 1 bytes of the body, which is enough to tell that a body is
 * too long. Returns null if the client broke off.
 * @param {Request} request
 * @returns {Promise<ArrayBuffer | null>}
 */
async function readBody(request) {
  if (!request.body) return new ArrayBuffer(0);
  const bytes = new Uint8Array(PART_SIZE + 1);
  let length = 0;
  try {
    for await (const chunk of request.body) {
      const kept = chunk.subarray(0, bytes.length - length);
      bytes.set(kept, length);
      length += kept.length;
      if (length === bytes.length) break;
    }
  } catch {
    return null;
  }
  return bytes.buffer.slice(0, length);
}

/**
 * @param {Answer} answer
 * @param {Record<string, string>} [moreHeaders]
 */
export function mailResponse(answer, moreHeaders = {}) {
  const headers = new Headers({ "Cache-Control": "no-store", ...moreHeaders });
  if ("refused" in answer) {
    headers.set("Codex-Grok-Mail", answer.refused);
    return new Response(null, { status: STATUS_OF_REASON[answer.refused], headers });
  }
  headers.set("Codex-Grok-Mail", "ok");
  if (answer.body) {
    const isListing = typeof answer.body === "string";
    headers.set("Content-Type", isListing ? "application/json" : "application/octet-stream");
  }
  return new Response(answer.body ?? null, { status: answer.status, headers });
}
