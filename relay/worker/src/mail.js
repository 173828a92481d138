// The rules of one channel's mail: uploads, claims, limits, expiry and waits.
//
// Each request checks and changes the tables without an await in between, so no
// two interleave. The runtime holds every answer back until the writes before it
// are durable, so nothing is acknowledged or listed that a crash could undo.

import { PART_SIZE } from "./mailrequest.js";
import { MailTables } from "./mailtables.js";

/** @import { Answer, MailRequest } from "./mailrequest.js" */

// Limits for each direction.
const MAX_ITEMS = 100;
const MAX_BYTES = 64 * 1024 * 1024;
const MAX_WAITING = 64;

const MAX_WAIT = 25_000;
const HOUR = 3_600_000;
const UPLOAD_LIFE = HOUR;
const LIFE = { "to-bot": 24 * HOUR, "to-workstation": 7 * 24 * HOUR };

export class Mail {
  #storage;
  #tables;
  #revisions = { "to-bot": new Revision(), "to-workstation": new Revision() };

  /**
   * Touches no storage, because any socket event may rebuild the object and so run this.
   * @param {DurableObjectStorage} storage
   */
  constructor(storage) {
    this.#storage = storage;
    this.#tables = new MailTables(storage.sql);
  }

  /**
   * @param {MailRequest} request
   * @returns {Promise<Answer>}
   */
  async answer(request) {
    try {
      return await this.#act(request);
    } catch (error) {
      return { refused: String(error).includes("SQLITE_FULL") ? "disk_full" : "not_writable" };
    }
  }

  /** Removes what has expired. The object's alarm calls it. */
  async sweep() {
    this.#storage.transactionSync(() => this.#tables.removeExpired());
    await this.#scheduleSweep();
  }

  /**
   * @param {MailRequest} request
   * @returns {Answer | Promise<Answer>}
   */
  #act(request) {
    switch (request.action) {
      case "check":
        this.#tables.exist(); // throws if they cannot be used
        return { status: 204 };
      case "list":
        return this.#list(request);
      case "begin":
        return this.#begin(request);
      case "write":
        return this.#write(request);
      case "read":
        return this.#read(request);
      case "claim":
        return this.#claim(request);
      case "delete":
        return this.#delete(request);
    }
  }

  /**
   * @param {MailRequest} request
   * @returns {Promise<Answer>}
   */
  async #list(request) {
    const revision = this.#revisions[request.direction];
    if (request.after === revision.text && (await revision.wait()) === "displaced") {
      return { refused: "busy" };
    }
    const listing = { revision: revision.text, items: this.#tables.list(request) };
    return { status: 200, body: JSON.stringify(listing) };
  }

  /**
   * @param {MailRequest} request
   * @returns {Promise<Answer>}
   */
  async #begin(request) {
    const old = this.#tables.find(request);
    if (old && !old.upload) return { status: 200 };
    const added = this.#storage.transactionSync(() => {
      this.#tables.create();
      if (old) this.#tables.remove(old);
      this.#tables.removeExpired();
      const { items, bytes } = this.#tables.usage(request.direction);
      if (items >= MAX_ITEMS || bytes + request.size > MAX_BYTES) return false;
      this.#tables.addUpload(request, Date.now() + UPLOAD_LIFE);
      return true;
    });
    if (!added) return { refused: "mailbox_full" };
    // Completing the item only makes it expire later, so it needs no alarm of its own.
    await this.#scheduleSweep();
    return { status: 201 };
  }

  /**
   * @param {MailRequest} request
   * @returns {Answer}
   */
  #write(request) {
    const { direction, part, token, body } = request;
    const item = this.#tables.find(request);
    if (item?.upload !== token || part !== this.#tables.countParts(item)) {
      return { refused: "conflict" };
    }
    const remaining = item.size - part * PART_SIZE;
    if (body.byteLength !== Math.min(remaining, PART_SIZE)) return { refused: "bad_request" };
    const isLast = remaining <= PART_SIZE;
    this.#storage.transactionSync(() => {
      this.#tables.addPart(item, part, body);
      if (isLast) this.#tables.complete(item, Date.now() + LIFE[direction]);
    });
    if (isLast) this.#revisions[direction].change();
    return { status: 204 };
  }

  /**
   * @param {MailRequest} request
   * @returns {Answer}
   */
  #read(request) {
    const item = this.#tables.find(request);
    if (!item || item.upload || request.part * PART_SIZE >= item.size) {
      return { refused: "not_found" };
    }
    return { status: 200, body: this.#tables.readPart(item, request.part) };
  }

  /**
   * @param {MailRequest} request
   * @returns {Answer}
   */
  #claim(request) {
    const item = this.#tables.find(request);
    if (!item || item.upload) return { refused: "not_found" };
    if (item.claim && item.claim !== request.token) return { refused: "claimed" };
    if (!item.claim) this.#tables.claim(item, request.token);
    return { status: 204 };
  }

  /**
   * @param {MailRequest} request
   * @returns {Promise<Answer>}
   */
  async #delete(request) {
    const item = this.#tables.find(request);
    if (!item) return { refused: "not_found" };
    if (item.claim && item.claim !== request.token) return { refused: "claimed" };
    this.#storage.transactionSync(() => this.#tables.remove(item));
    if (this.#tables.nextExpiry() === null) await this.#storage.deleteAll();
    return { status: 204 };
  }

  /** Sets the alarm for the next expiry, or frees the storage if no mail is left. */
  #scheduleSweep() {
    const next = this.#tables.nextExpiry();
    return next === null ? this.#storage.deleteAll() : this.#storage.setAlarm(next);
  }
}

/**
 * A direction's revision, and the listings that wait for it to change. The revision is
 * random, so it never repeats and can be kept in memory only. A rebuilt object gets a
 * new one, which merely makes a client's next listing return without waiting.
 */
class Revision {
  text = crypto.randomUUID();
  /** @type {Set<(outcome: "over" | "displaced") => void>} oldest first */
  #waiting = new Set();

  change() {
    this.text = crypto.randomUUID();
    for (const end of this.#waiting) end("over");
  }

  /**
   * Waits for a change, or for MAX_WAIT. At MAX_WAITING, a new wait displaces the oldest.
   * The object is not told when a client hangs up, so refusing the new wait would let
   * abandoned ones lock out live clients.
   * @returns {Promise<"over" | "displaced">}
   */
  wait() {
    const [oldest] = this.#waiting;
    if (this.#waiting.size >= MAX_WAITING) oldest?.("displaced");
    return new Promise((resolve) => {
      /** @param {"over" | "displaced"} outcome */
      const end = (outcome) => {
        clearTimeout(timer); // a pending timer would keep the object from hibernating
        this.#waiting.delete(end);
        resolve(outcome);
      };
      const timer = setTimeout(() => end("over"), MAX_WAIT);
      this.#waiting.add(end);
    });
  }
}
