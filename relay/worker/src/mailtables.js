// A channel's mail as rows in its Durable Object's SQLite database.
//
// The tables exist only while there is mail: the first upload makes them and the
// last deletion frees the whole database. There are no indexes, because
// Cloudflare's free plan counts index rows among the rows written. A channel has at
// most 200 items, so scanning them is cheap.

import { MAX_ITEM_SIZE, PART_SIZE } from "./mailrequest.js";

/** @import { MailRequest } from "./mailrequest.js" */

/**
 * @typedef {object} Item
 * @property {number} number its row
 * @property {number} size
 * @property {string | null} upload its upload's token; null once it is complete
 * @property {string | null} claim the token that claimed it
 */

const FORMAT_VERSION = 1;

// Items are listed by position, which they get when they become complete. Times
// are in Unix milliseconds. A part's key is given by partKey.
const SCHEMA = `
  CREATE TABLE format (version INTEGER NOT NULL);
  INSERT INTO format VALUES (${FORMAT_VERSION});
  CREATE TABLE items (
    number INTEGER PRIMARY KEY,
    direction TEXT NOT NULL, box TEXT NOT NULL, id TEXT NOT NULL,
    size INTEGER NOT NULL, expires INTEGER NOT NULL,
    upload TEXT, position INTEGER, claim TEXT
  );
  CREATE TABLE parts (key INTEGER PRIMARY KEY, data BLOB NOT NULL);`;

const MAX_PARTS = MAX_ITEM_SIZE / PART_SIZE;

/**
 * Gives each item a range of keys, so that its parts are found without an index.
 * @param {{number: number}} item
 * @param {number} part
 */
function partKey(item, part) {
  return item.number * MAX_PARTS + part;
}

export class MailTables {
  #sql;

  /** @param {SqlStorage} sql */
  constructor(sql) {
    this.#sql = sql;
  }

  /**
   * Reports whether the tables exist. Throws if they have another format version, which
   * this code could damage.
   */
  exist() {
    const found = this.#sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'format'").toArray();
    if (found.length === 0) return false;
    const { version } = this.#sql.exec("SELECT version FROM format").one();
    if (version !== FORMAT_VERSION) throw new Error("the mail has an unknown format");
    return true;
  }

  /**
   * Returns an item that has not expired, finished or not.
   * @param {MailRequest} request
   */
  find({ direction, box, id }) {
    if (!this.exist()) return undefined;
    const query = `SELECT number, size, upload, claim FROM items
      WHERE direction = ? AND box = ? AND id = ? AND expires > ?`;
    const [item] = this.#sql.exec(query, direction, box, id, Date.now()).toArray();
    return /** @type {Item | undefined} */ (item);
  }

  /**
   * Returns the ids and sizes of a box's complete items, oldest first.
   * @param {MailRequest} request
   */
  list({ direction, box }) {
    if (!this.exist()) return [];
    const query = `SELECT id, size FROM items
      WHERE direction = ? AND box = ? AND upload IS NULL AND expires > ? ORDER BY position`;
    return this.#sql.exec(query, direction, box, Date.now()).toArray();
  }

  /**
   * Counts a direction's items and their declared bytes.
   * @param {string} direction
   */
  usage(direction) {
    const query = "SELECT count(*) AS items, total(size) AS bytes FROM items WHERE direction = ?";
    return /** @type {{items: number, bytes: number}} */ (this.#sql.exec(query, direction).one());
  }

  /** Returns when the next item expires, or null if there is none. */
  nextExpiry() {
    if (!this.exist()) return null;
    const { next } = this.#sql.exec("SELECT min(expires) AS next FROM items").one();
    return /** @type {number | null} */ (next);
  }

  /** @param {Item} item */
  countParts(item) {
    const query = "SELECT count(*) AS parts FROM parts WHERE key >= ? AND key < ?";
    return this.#sql.exec(query, partKey(item, 0), partKey(item, MAX_PARTS)).one().parts;
  }

  /**
   * @param {Item} item
   * @param {number} part one that the item has
   */
  readPart(item, part) {
    const row = this.#sql.exec("SELECT data FROM parts WHERE key = ?", partKey(item, part)).one();
    return /** @type {ArrayBuffer} */ (row.data);
  }

  create() {
    if (!this.exist()) this.#sql.exec(SCHEMA);
  }

  /**
   * @param {MailRequest} request
   * @param {number} expires
   */
  addUpload({ direction, box, id, size, token }, expires) {
    const query = `INSERT INTO items (direction, box, id, size, expires, upload)
      VALUES (?, ?, ?, ?, ?, ?)`;
    this.#sql.exec(query, direction, box, id, size, expires, token);
  }

  /**
   * @param {Item} item
   * @param {number} part
   * @param {ArrayBuffer} data
   */
  addPart(item, part, data) {
    this.#sql.exec("INSERT INTO parts VALUES (?, ?)", partKey(item, part), data);
  }

  /**
   * @param {Item} item
   * @param {number} expires
   */
  complete(item, expires) {
    const query = `UPDATE items SET upload = NULL, expires = ?,
      position = (SELECT coalesce(max(position), 0) + 1 FROM items) WHERE number = ?`;
    this.#sql.exec(query, expires, item.number);
  }

  /**
   * @param {Item} item
   * @param {string} token
   */
  claim(item, token) {
    this.#sql.exec("UPDATE items SET claim = ? WHERE number = ?", token, item.number);
  }

  /** @param {{number: number}} item */
  remove(item) {
    const query = "DELETE FROM parts WHERE key >= ? AND key < ?";
    this.#sql.exec(query, partKey(item, 0), partKey(item, MAX_PARTS));
    this.#sql.exec("DELETE FROM items WHERE number = ?", item.number);
  }

  removeExpired() {
    if (!this.exist()) return;
    const expired = this.#sql.exec("SELECT number FROM items WHERE expires <= ?", Date.now());
    for (const { number } of expired.toArray()) this.remove({ number: Number(number) });
  }
}
