// The relay as a Cloudflare Worker. It speaks the same protocol as the Go relay.
//
//   1. This file routes a request and checks its bearer token. Only a request with a
//      channel's token reaches that channel's Durable Object, so nobody else can
//      create or wake one.
//   2. relay.js is the Durable Object, one for each channel. It holds the sockets.
//   3. mail.js applies the rules of mail, and mailtables.js stores it in SQLite.
//
// The Worker holds no pairing key, so it cannot read what it forwards or stores.

import { mailResponse, readMailRequest } from "./mailrequest.js";

export { Relay } from "./relay.js";

/** @import { Relay } from "./relay.js" */

/**
 * @typedef {object} Env
 * @property {DurableObjectNamespace<Relay>} RELAY
 * @property {string} [RELAY_ACCESS_TOKEN] the master token, from which bearer tokens are derived
 */

// These require the last character's unused bits to be zero, so a value has one
// spelling.
const BASE64_OF_16_BYTES = /^[\w-]{21}[AQgw]$/;
const BASE64_OF_32_BYTES = /^[\w-]{42}[AEIMQUYcgkosw048]$/;

const MAIL_PATH = /^\/v1\/connect\/([^/]+)\/mail(\/.*)?$/;
const CHALLENGE = { "WWW-Authenticate": 'Bearer realm="codex-grok-relay"' };

/** @satisfies {ExportedHandler<Env>} */
export default {
  async fetch(request, env) {
    const { method, headers } = request;
    const url = new URL(request.url);
    const channel = url.pathname.match(/^\/v1\/connect\/([^/]+)$/)?.[1];
    const [, mailChannel, mailPath = ""] = url.pathname.match(MAIL_PATH) ?? [];
    const [role, ...moreRoles] = url.searchParams.getAll("role");
    const master = env.RELAY_ACCESS_TOKEN?.trim() ?? "";
    const isHealthCheck = url.pathname === "/healthz" && (method === "GET" || method === "HEAD");

    // The order of these checks is part of the protocol.
    if (headers.has("Origin")) return refuse(403);
    if (isHealthCheck) return new Response("ok\n");
    if (mailChannel) return serveMail(request, env, master, mailChannel, mailPath);
    if (!channel) return refuse(404);
    if (method !== "GET") return refuse(405, { Allow: "GET" });
    if (!BASE64_OF_16_BYTES.test(channel)) return refuse(400);
    if ((role !== "codex" && role !== "bridge") || moreRoles.length > 0) return refuse(400);
    if (!BASE64_OF_32_BYTES.test(master)) return refuse(503);
    if (!(await authorized(headers, master, channel))) return refuse(401, CHALLENGE);
    if (headers.get("Upgrade")?.toLowerCase() !== "websocket") return refuse(426);
    return env.RELAY.getByName(channel).fetch(request);
  },
};

/**
 * Checks a mail request and passes it to the channel's Durable Object. The body is read
 * here, so that a slow sender does not keep the object awake.
 * @param {Request} request
 * @param {Env} env
 * @param {string} master
 * @param {string} channel
 * @param {string} path what follows "/mail"
 */
async function serveMail(request, env, master, channel, path) {
  // The order of these checks is part of the protocol.
  if (!BASE64_OF_16_BYTES.test(channel)) return mailResponse({ refused: "bad_request" });
  if (!BASE64_OF_32_BYTES.test(master)) return mailResponse({ refused: "no_master" });
  if (!(await authorized(request.headers, master, channel))) {
    return mailResponse({ refused: "unauthorized" }, CHALLENGE);
  }
  const mailRequest = await readMailRequest(request, path);
  if (!mailRequest) return mailResponse({ refused: "bad_request" });
  try {
    return mailResponse(await env.RELAY.getByName(channel).mail(mailRequest));
  } catch (error) {
    // The runtime could not run the object. It flags temporary causes, such as a
    // deploy.
    const { retryable, overloaded } = /** @type {Record<string, unknown>} */ (error);
    return mailResponse({ refused: retryable || overloaded ? "busy" : "not_writable" });
  }
}

/**
 * @param {number} status
 * @param {Record<string, string>} [headers]
 */
function refuse(status, headers = {}) {
  return new Response(null, { status, headers });
}

/**
 * Reports whether a request has the channel's bearer token. The token is an HMAC, so Web
 * Crypto's verify can compare it in constant time.
 * @param {Headers} headers
 * @param {string} master
 * @param {string} channel
 */
async function authorized(headers, master, channel) {
  const bearer = headers.get("Authorization")?.match(/^Bearer (.*)$/)?.[1] ?? "";
  if (!BASE64_OF_32_BYTES.test(bearer)) return false;
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", decode(master), algorithm, false, ["verify"]);
  const signed = new TextEncoder().encode(`codex-grok-mcp-relay:v1\0${channel}`);
  return crypto.subtle.verify("HMAC", key, decode(bearer), signed);
}

/** @param {string} base64 */
function decode(base64) {
  return Uint8Array.fromBase64(base64, { alphabet: "base64url" });
}
